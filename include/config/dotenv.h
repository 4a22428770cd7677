/* The syntax of .env files, as far as shells and the common loaders agree on it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Returns @data as a C string with \n for line ends, and ASCII for the spaces and quotes that come
 * with pasted text. Other characters past ASCII do not survive UTF-16. The caller frees it. */
char *dotenv_decode(const char *data, size_t size);

struct dotenv_line {
	const char *name; /* NULL for a value that stands alone */
	const char *value;
	bool quoted;
};

/* Reads the next line that is neither blank nor a comment, and is false at the end. It advances
 * *@text and cuts it into the strings that @line borrows. Without @with_names, '=' is plain text.
 */
bool dotenv_next(char **text, bool with_names, struct dotenv_line *line);
