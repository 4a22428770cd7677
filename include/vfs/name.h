/* File names for text from the API. */
#pragma once
#include "base/buffer.h"

/* Appends a name for @text (as in text.h) that is valid, safe on a terminal, and that no other text
 * has: '/', '%', control characters and the dots of "." and ".." become %XX, "" becomes "%", and a
 * name past NAME_MAX is cut and ends in "%~" and a hash. */
void name_add(struct buffer *out, const char *text);
