/* People keep keys in .env files and in shell scripts, most of which is none of our business. This
 * splits such a text into statements. It never fails, and gives no meaning to any name. */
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
	bool is_indented;
};

struct statement_reader {
	const char *at;	  /* the rest of the text, whose lines end in "\n" */
	bool values_only; /* no statement is an assignment, even if it has a '=' */
};

/* Reads the next statement, or returns false at the end of the text. */
bool statement_next(struct statement_reader *reader, struct statement *statement);
