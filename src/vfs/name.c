#include "vfs/name.h"

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"

#define SUFFIX_LENGTH (sizeof("%~0123456789abcdef") - 1)

/* Appends the character that starts @text, and returns its length there. */
static size_t add_character(struct buffer *out, const char *text, bool escape_dots)
{
	unsigned code = 1;
	bool valid;
	size_t length = text_control(text, &code);

	if (!length && !strchr(escape_dots ? "/%." : "/%", *text)) {
		length = text_measure_utf8(text, strnlen(text, 4), &valid);
		buffer_add(out, text, length);
	} else if (!code) {
		buffer_add_string(out, "%00");
	} else {
		length = length ? length : 1;
		for (size_t i = 0; i < length; i++)
			buffer_format(out, "%%%02X", (unsigned char)text[i]);
	}
	return length;
}

void name_add(struct buffer *out, const char *text)
{
	bool dots = strcmp(text, ".") == 0 || strcmp(text, "..") == 0;
	size_t start = out->size, cut = start;

	if (!*text)
		buffer_add_char(out, '%');
	for (const char *at = text; *at && out->size - start <= NAME_MAX;) {
		at += add_character(out, at, dots);
		if (out->size - start <= NAME_MAX - SUFFIX_LENGTH)
			cut = out->size;
	}
	if (out->size - start > NAME_MAX) {
		buffer_cut(out, cut);
		buffer_format(out, "%%~%016" PRIx64, hash_string(text));
	}
}
