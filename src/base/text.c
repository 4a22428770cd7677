#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/map.h"

#define CUT_NAME_SUFFIX (sizeof("%~0123456789abcdef") - 1)

/* The forms of a UTF-8 character, in the order of their first bytes. The range of the second byte
 * rules out overlong forms, surrogates and everything past U+10FFFF. */
static const struct utf8_form {
	unsigned char last_lead; /* the highest first byte of this form */
	unsigned char length;	 /* 0 if no character starts with such a byte */
	unsigned char second_low, second_high;
} utf8_forms[] = {
	{ 0x7F, 1, 0, 0 },	 { 0xC1, 0, 0, 0 },	  { 0xDF, 2, 0x80, 0xBF },
	{ 0xE0, 3, 0xA0, 0xBF }, { 0xEC, 3, 0x80, 0xBF }, { 0xED, 3, 0x80, 0x9F },
	{ 0xEF, 3, 0x80, 0xBF }, { 0xF0, 4, 0x90, 0xBF }, { 0xF3, 4, 0x80, 0xBF },
	{ 0xF4, 4, 0x80, 0x8F }, { 0xFF, 0, 0, 0 },
};

static bool fits_form(const struct utf8_form *form, size_t position, unsigned char byte)
{
	if (position == 1)
		return byte >= form->second_low && byte <= form->second_high;
	return byte >= 0x80 && byte <= 0xBF;
}

size_t text_measure_utf8(const char *data, size_t size, bool *valid)
{
	const unsigned char *bytes = (const unsigned char *)data;
	const struct utf8_form *form = utf8_forms;
	size_t length = 1;

	while (bytes[0] > form->last_lead)
		form++;
	while (length < form->length && length < size && fits_form(form, length, bytes[length]))
		length++;
	*valid = length == form->length;
	return length;
}

/* Returns the length of the control character (C0, DEL or C1) that starts @text, and stores its
 * code point in @code. Returns 0 if @text starts with anything else. */
static size_t measure_control(const char *text, unsigned *code)
{
	const unsigned char *bytes = (const unsigned char *)text;

	if (bytes[0] < 0x20 || bytes[0] == 0x7F) {
		*code = bytes[0];
		return 1;
	}
	if (bytes[0] == 0xC0 && bytes[1] == 0x80) { /* TEXT_NUL */
		*code = 0;
		return 2;
	}
	if (bytes[0] == 0xC2 && bytes[1] >= 0x80 && bytes[1] < 0xA0) {
		*code = bytes[1];
		return 2;
	}
	return 0;
}

/* Bytes sort as their code points do, except TEXT_NUL, which sorts just before U+0001. */
static int rank(char byte)
{
	if (byte == '\0')
		return -1;
	if (byte == TEXT_NUL[0])
		return 0;
	return (unsigned char)byte;
}

int text_compare(const char *left, const char *right)
{
	while (*left && *left == *right) {
		left++;
		right++;
	}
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

/* Returns the length of the character that starts @text, and stores its code point in @code, if
 * @escaping applies to it. Otherwise returns 0. */
static size_t measure_escaped(const char *text, enum escaping escaping, unsigned *code)
{
	if (*text == '"' || *text == '\\') {
		*code = (unsigned char)*text;
		return escaping == ESCAPE_LINE ? 0 : 1;
	}
	size_t length = measure_control(text, code);
	bool is_c1 = length > 0 && *code >= 0x80;

	if (is_c1 && escaping == ESCAPE_AS_JQ)
		return 0;
	return length;
}

void text_add_escaped(struct buffer *out, const char *text, enum escaping escaping)
{
	const char *plain = text; /* the start of the bytes that are yet to be copied */

	while (*text) {
		unsigned code;
		size_t length = measure_escaped(text, escaping, &code);

		if (length == 0) {
			text++;
			continue;
		}
		buffer_add(out, plain, (size_t)(text - plain));
		add_escape(out, code);
		text += length;
		plain = text;
	}
	buffer_add(out, plain, (size_t)(text - plain));
}

void text_add_line(struct buffer *out, const char *text)
{
	text_add_escaped(out, text, ESCAPE_LINE);
}

static void add_percent_encoded(struct buffer *out, const char *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer_format(out, "%%%02X", (unsigned char)data[i]);
}

void text_add_url_encoded(struct buffer *out, const char *text)
{
	buffer_add_string(out, "");
	for (; *text; text++) {
		if (strchr(TEXT_ALPHANUMERIC "-._~", *text))
			buffer_add_char(out, *text);
		else
			add_percent_encoded(out, text, 1);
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
	text_repair_utf8(text);
	for (; *text; text++) {
		unsigned code;
		size_t length = measure_control(text, &code);

		memset(text, ' ', length);
	}
}

/* Appends the character that starts @text, and returns its length there. The bytes in @reserved are
 * escaped, as control characters are. */
static size_t add_name_character(struct buffer *out, const char *text, const char *reserved)
{
	unsigned code;
	size_t length = measure_control(text, &code);

	if (length > 0 && code == 0) {
		buffer_add_string(out, "%00");
	} else if (length > 0) {
		add_percent_encoded(out, text, length);
	} else if (strchr(reserved, *text)) {
		length = 1;
		add_percent_encoded(out, text, length);
	} else {
		bool valid;

		length = text_measure_utf8(text, strnlen(text, 4), &valid);
		buffer_add(out, text, length);
	}
	return length;
}

void text_add_name(struct buffer *out, const char *text)
{
	bool is_dots = strcmp(text, ".") == 0 || strcmp(text, "..") == 0;
	const char *reserved = is_dots ? "." : "/%";
	size_t start = out->size;
	size_t cut = start; /* the last place between characters that leaves room for the suffix */

	if (!*text)
		buffer_add_char(out, '%');
	for (const char *at = text; *at && out->size - start <= NAME_MAX;) {
		at += add_name_character(out, at, reserved);
		if (out->size - start <= NAME_MAX - CUT_NAME_SUFFIX)
			cut = out->size;
	}
	if (out->size - start > NAME_MAX) {
		buffer_cut(out, cut);
		buffer_format(out, "%%~%016" PRIx64, hash_string(text));
	}
}
