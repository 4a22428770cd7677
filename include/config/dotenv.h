/* People keep their key in .env files. This reads what shells and the common loaders agree on. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Decodes UTF-8 or UTF-16 into a C string that the caller frees. Line ends become \n, and the
 * spaces and quotes of pasted text become ASCII. In UTF-16, other non-ASCII characters are lost.
 * The strings of a JSON object are spared both. */
char *dotenv_decode(const char *data, size_t size);

struct dotenv_line {
	const char *name; /* NULL for a value that stands alone */
	const char *value;
	bool quoted;
};

/* Reads the next line that is neither blank nor a comment, or returns false at the end. It advances
 * *@text and cuts it into the strings that @line borrows. Unless @with_names is set, a line is all
 * value, even if it has a '='. */
bool dotenv_next(char **text, bool with_names, struct dotenv_line *line);
