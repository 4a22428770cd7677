#include "config/dotenv.h"

#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

#define BLANK " \t"

static const struct lookalike {
	const char *utf8;
	unsigned unit;
	char plain;
} lookalikes[] = {
	{ "\uFEFF", 0xFEFF, ' ' },  { "\u00A0", 0x00A0, ' ' },	{ "\u200B", 0x200B, ' ' },
	{ "\u2018", 0x2018, '\'' }, { "\u2019", 0x2019, '\'' }, { "\u201C", 0x201C, '\'' },
	{ "\u201D", 0x201D, '\'' }, { "\x1A", 0x0000, '\n' }, /* padding, and DOS's end of file */
};

/* Each of these two appends the character at @at, and returns its size. With @in_json, it stands in
 * a JSON string, such as a team's name, and stays what it is. */
static size_t add_utf16(struct buffer *out, const unsigned char *at, bool big_endian, bool in_json)
{
	unsigned unit = (unsigned)at[!big_endian] << 8 | at[big_endian];
	char plain = (char)(unit < 0x80 ? unit : 0x7F);

	for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
		if (unit == lookalikes[i].unit)
			plain = lookalikes[i].plain;
	if (in_json && unit >= 0x80)
		buffer_format(out, "\\u%04x", unit);
	else
		buffer_add_char(out, plain);
	return 2;
}

static size_t add_utf8(struct buffer *out, const unsigned char *at, size_t left, bool in_json)
{
	for (size_t i = 0; i < COUNT_OF(lookalikes) && !in_json; i++) {
		size_t length = strlen(lookalikes[i].utf8);

		if (length <= left && memcmp(at, lookalikes[i].utf8, length) == 0) {
			buffer_add_char(out, lookalikes[i].plain);
			return length;
		}
	}
	buffer_add_char(out, (char)(*at ? *at : '\n'));
	return 1;
}

char *dotenv_decode(const char *data, size_t size)
{
	const unsigned char *at = (const unsigned char *)data, *end = at + size;
	/* UTF-16 shows in its byte order mark, or else in the zero half of its first character. */
	bool big_endian = size >= 2 && (!at[0] || (at[0] == 0xFE && at[1] == 0xFF));
	bool utf16 = big_endian || (size >= 2 && (!at[1] || (at[0] == 0xFF && at[1] == 0xFE)));
	bool in_json = false, escaped = false;
	char first = 0; /* that is not blank */
	struct buffer text = { 0 };

	while (end - at > utf16) {
		at += utf16 ? add_utf16(&text, at, big_endian, in_json)
			    : add_utf8(&text, at, (size_t)(end - at), in_json);
		char *last = &text.data[text.size - 1];

		if (*last == '\r')
			*last = '\n';
		if (!first && !strchr(BLANK "\n", *last))
			first = *last;
		in_json ^= first == '{' && *last == '"' && !escaped;
		escaped = !escaped && *last == '\\';
	}
	return buffer_take(&text);
}

static char *skip_export(char *text)
{
	static const char *const words[] = { "export ", "export\t", "declare -x ", "set ",
					     "$env:" };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (text_starts_with(text, words[i]))
			return text + strlen(words[i]) + strspn(text + strlen(words[i]), BLANK);
	return text;
}

/* If *@text starts with "NAME=", returns the name and moves on to the value. */
static const char *take_name(char **text)
{
	char *name = skip_export(*text);
	char *end = name + strspn(name, TEXT_ALPHANUMERIC "_.-");
	char *sign = end + strspn(end, BLANK);

	if (end == name || *sign != '=')
		return NULL;
	*text = sign + 1;
	*end = '\0';
	return name;
}

/* Finds the quote that closes @open, perhaps lines later. Returns NULL if there is none or if more
 * than a comment follows it, so that a stray quote cannot hide the lines below. */
static char *closing_quote(char *open)
{
	char *at = open + 1;

	if (!*open || !strchr("\"'`", *open))
		return NULL;
	for (; *at && *at != *open; at++)
		if (*at == '\\' && *open == '"' && at[1])
			at++;
	return *at && strchr("\n#;", at[1 + strspn(at + 1, BLANK)]) ? at : NULL;
}

static const char *take_value(char **text, bool *quoted)
{
	char *value = *text + strspn(*text, BLANK);
	char *end = closing_quote(value);
	char *line_end = strchrnul(end ? end : value, '\n');

	*quoted = end != NULL;
	if (end) {
		value += 1 + strspn(value + 1, BLANK);
	} else {
		for (end = value; end < line_end; end++)
			if (*end == '#' && (end == value || strchr(BLANK, end[-1])))
				break;
	}
	while (end > value && strchr(BLANK, end[-1]))
		end--;
	*text = line_end + (*line_end != '\0');
	*end = '\0';
	return value;
}

bool dotenv_next(char **text, bool with_names, struct dotenv_line *line)
{
	while (*(*text += strspn(*text, BLANK "\n")) == '#')
		*text = strchrnul(*text, '\n');
	if (!**text)
		return false;
	line->name = with_names ? take_name(text) : NULL;
	line->value = take_value(text, &line->quoted);
	return true;
}
