#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/map.h"

#define CUT_NAME_SUFFIX (sizeof("%~0123456789abcdef") - 1)

size_t text_measure_utf8(const char *data, size_t size, bool *valid)
{
	/* The second byte's range rules out overlong forms, surrogates and all past U+10FFFF. */
	static const struct form {
		unsigned char last_lead, length, low, high;
	} forms[] = {
		{ 0x7F, 1, 0, 0 },	 { 0xC1, 0, 0, 0 },	  { 0xDF, 2, 0x80, 0xBF },
		{ 0xE0, 3, 0xA0, 0xBF }, { 0xEC, 3, 0x80, 0xBF }, { 0xED, 3, 0x80, 0x9F },
		{ 0xEF, 3, 0x80, 0xBF }, { 0xF0, 4, 0x90, 0xBF }, { 0xF3, 4, 0x80, 0xBF },
		{ 0xF4, 4, 0x80, 0x8F }, { 0xFF, 0, 0, 0 },
	};
	const unsigned char *bytes = (const unsigned char *)data;
	const struct form *form = forms;
	size_t length = 1;

	while (bytes[0] > form->last_lead)
		form++;
	while (length < form->length && length < size &&
	       bytes[length] >= (length == 1 ? form->low : 0x80) &&
	       bytes[length] <= (length == 1 ? form->high : 0xBF))
		length++;
	*valid = length == form->length;
	return length;
}

/* Returns the length of the control character (C0, DEL or C1) that starts @text, or else 0. */
static size_t measure_control(const char *text, unsigned *code)
{
	const unsigned char *bytes = (const unsigned char *)text;

	if (bytes[0] < 0x20 || bytes[0] == 0x7F) {
		*code = bytes[0];
		return 1;
	}
	if ((bytes[0] == 0xC0 || bytes[0] == 0xC2) && bytes[1] >= 0x80 && bytes[1] < 0xA0) {
		*code = bytes[0] == 0xC0 ? 0 : bytes[1];
		return 2;
	}
	return 0;
}

/* Bytes sort as their code points do, except TEXT_NUL, which sorts just before U+0001. */
static int rank(char byte)
{
	return !byte ? -1 : byte == TEXT_NUL[0] ? 0 : (unsigned char)byte;
}

int text_compare(const char *left, const char *right)
{
	for (; *left && *left == *right; left++)
		right++;
	return rank(*left) - rank(*right);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_path_is_within(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	if (length > 0 && directory[length - 1] == '/')
		length--;
	if (strncmp(path, directory, length) != 0)
		return false;
	return path[length] == '\0' || path[length] == '/';
}

const char *text_last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool text_consists_of(const char *text, const char *alphabet)
{
	return *text && !text[strspn(text, alphabet)];
}

/* Appends the character @code as JSON escapes it: \", \n, \u001b. */
static void add_escape(struct buffer *out, unsigned code)
{
	static const char letters[] = {
		['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n',  ['\f'] = 'f',
		['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\',
	};

	if (code < sizeof(letters) && letters[code])
		buffer_add(out, (char[]){ '\\', letters[code] }, 2);
	else
		buffer_format(out, "\\u%04x", code);
}

void text_add_escaped(struct buffer *out, const char *text, enum escaping escaping)
{
	const char *plain = text;

	while (*text) {
		unsigned code = (unsigned char)*text;
		bool is_quoting = escaping != ESCAPE_LINE && (code == '"' || code == '\\');
		size_t length = is_quoting ? 1 : measure_control(text, &code);

		if (!length || (escaping == ESCAPE_AS_JQ && code >= 0x80)) {
			text++;
			continue;
		}
		buffer_add(out, plain, (size_t)(text - plain));
		add_escape(out, code);
		plain = text += length;
	}
	buffer_add(out, plain, (size_t)(text - plain));
}

void text_add_line(struct buffer *out, const char *text)
{
	text_add_escaped(out, text, ESCAPE_LINE);
}

void text_add_url_encoded(struct buffer *out, const char *text)
{
	buffer_add_string(out, "");
	for (; *text; text++) {
		if (strchr(TEXT_ALPHANUMERIC "-._~", *text))
			buffer_add_char(out, *text);
		else
			buffer_format(out, "%%%02X", (unsigned char)*text);
	}
}

void text_lower_ascii(char *text)
{
	for (; *text; text++)
		if (*text >= 'A' && *text <= 'Z')
			*text = (char)(*text - 'A' + 'a');
}

void text_repair_utf8(char *text)
{
	for (const char *end = text + strlen(text); text < end;) {
		bool valid;
		size_t length = text_measure_utf8(text, (size_t)(end - text), &valid);

		if (!valid)
			memset(text, '?', length);
		text += length;
	}
}

void text_blank_unprintable(char *text)
{
	unsigned code;

	text_repair_utf8(text);
	for (; *text; text++)
		memset(text, ' ', measure_control(text, &code));
}

/* Appends the character that starts @text, and returns its length there. */
static size_t add_name_character(struct buffer *out, const char *text, bool escape_dots)
{
	unsigned code = 1;
	bool valid;
	size_t length = measure_control(text, &code);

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

void text_add_name(struct buffer *out, const char *text)
{
	bool dots = strcmp(text, ".") == 0 || strcmp(text, "..") == 0;
	size_t start = out->size, cut = start;

	if (!*text)
		buffer_add_char(out, '%');
	for (const char *at = text; *at && out->size - start <= NAME_MAX;) {
		at += add_name_character(out, at, dots);
		if (out->size - start <= NAME_MAX - CUT_NAME_SUFFIX)
			cut = out->size;
	}
	if (out->size - start > NAME_MAX) {
		buffer_cut(out, cut);
		buffer_format(out, "%%~%016" PRIx64, hash_string(text));
	}
}
