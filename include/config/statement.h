/* People keep keys in .env files and in shell scripts, most of which is none of our business. This
 * splits such a text into statements, and knows just enough of the shell to tell which of them
 * stand on their own. It never fails, and gives no meaning to any name. */
#pragma once
#include <stdbool.h>

#include "base/content.h"

#define STATEMENT_BLANKS " \t"

/* A line without its comment, or several lines if a quoted value spans them. Everything in it
 * points into the text. */
struct statement {
	struct span name;  /* empty unless the statement is an assignment */
	struct span value; /* without its quotes; the whole statement if there is no name */
	char quote;	   /* the quote around the value, or 0 */
	bool appends;	   /* the sign is += */
	/* The statement lies in a here-document or an open quote, or continues the line before. */
	bool is_text;
	/* Where the outermost such text, or block such as an "if", begins; or NULL outside any. */
	const char *enclosure;
};

/* The caller sets the first two fields, and leaves the others zero. */
struct statement_reader {
	const char *at;	  /* the rest of the text, whose lines end in "\n" */
	bool values_only; /* no statement is an assignment, even if it has a '=' */
	const char *enclosure, *text_end;
	unsigned open_blocks;
};

/* Reads the next statement, or returns false at the end of the text. */
bool statement_next(struct statement_reader *reader, struct statement *statement);
