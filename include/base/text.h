/* Text from the API may hold any character, and must stay harmless in files, URLs and terminals. We
 * hold it as valid UTF-8 in C strings, with U+0000 stored as the bytes TEXT_NUL. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

#define TEXT_NUL "\xC0\x80"
#define TEXT_REPLACEMENT "\xEF\xBF\xBD"
#define TEXT_ID_ALPHABET "abcdefghijklmnopqrstuvwxyz0123456789"
#define TEXT_ALPHANUMERIC TEXT_ID_ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Which characters text_add_escaped() escapes. */
enum escaping {
	ESCAPE_LINE,  /* the control characters: C0, DEL and C1 */
	ESCAPE_JSON,  /* those, the double quote and the backslash */
	ESCAPE_AS_JQ, /* as ESCAPE_JSON, but not C1 */
};

/* Returns the length, at least 1, of the character or the invalid sequence that starts @data. */
size_t text_measure_utf8(const char *data, size_t size, bool *valid);
/* Compares as strcmp() does, in the order of code points. */
int text_compare(const char *left, const char *right);
bool text_starts_with(const char *text, const char *prefix);
/* Whether @path is @directory or lies below it. Only the text is compared, so neither should have
 * ".." or doubled slashes. The root may be given as "/" or as "". */
bool text_path_is_within(const char *path, const char *directory);
/* Lends the part of @path after its last slash, or all of it if there is none. */
const char *text_last_name(const char *path);
/* Whether @text is not empty and has only bytes from @alphabet. */
bool text_consists_of(const char *text, const char *alphabet);

/* Appends @text with some of its characters as JSON's escapes, such as \n and \u001b. */
void text_add_escaped(struct buffer *out, const char *text, enum escaping escaping);
/* Appends @text with its control characters escaped, so it is one line and safe on a terminal. */
void text_add_line(struct buffer *out, const char *text);
/* Appends @text with every byte outside A-Za-z0-9-._~ as %XX. */
void text_add_url_encoded(struct buffer *out, const char *text);
/* Appends a file name for @text that is valid, safe on a terminal, and that no other text
 * has: '/', '%', control characters and the dots of "." and ".." become %XX, "" becomes "%", and a
 * name past NAME_MAX is cut and ends in "%~" and a hash. */
void text_add_name(struct buffer *out, const char *text);
/* Turns A to Z into lower case, whatever the locale. */
void text_lower_ascii(char *text);
/* Turns each byte that is not valid UTF-8 into '?'. */
void text_repair_utf8(char *text);
/* Repairs @text in the same way, and turns control characters into spaces. */
void text_blank_unprintable(char *text);
