#include "config/statement.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define BLANKS STATEMENT_BLANKS

static const char *skip(const char *text, const char *bytes)
{
	return text + strspn(text, bytes);
}

static const char *skip_declaration(const char *text)
{
	static const char *const prefixes[] = {
		"export ", "export\t", "declare -x ", "typeset -x ", "readonly ", "set ", "$env:",
	};

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(text, prefixes[i]))
			return skip(text + strlen(prefixes[i]), BLANKS);
	return text;
}

/* Reads "NAME=", if the statement starts with that. */
static void read_name(struct statement_reader *reader, struct statement *statement)
{
	const char *name = skip_declaration(reader->at);
	size_t length = strspn(name, TEXT_ALPHANUMERIC "_.-");
	const char *sign = skip(name + length, BLANKS);

	if (length == 0 || *sign != '=')
		return;
	statement->name = (struct span){ .data = name, .size = length };
	reader->at = skip(sign + 1, BLANKS);
}

/* Finds the quote that closes @open, perhaps lines later. Returns NULL if there is none. */
static const char *find_closing_quote(const char *open)
{
	for (const char *at = open + 1; *at; at++) {
		if (*at == *open)
			return at;
		if (*open == '"' && at[0] == '\\' && at[1])
			at++;
	}
	return NULL;
}

static struct span trimmed(const char *start, const char *end)
{
	start = skip(start, BLANKS);
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	return (struct span){ .data = start, .size = (size_t)(end - start) };
}

/* Reads a value that is in quotes as a whole. Nothing but a comment or another statement may follow
 * it, so that a stray quote cannot hide the lines below. */
static bool read_quoted_value(struct statement_reader *reader, struct statement *statement)
{
	const char *open = reader->at;

	if (!*open || !strchr("\"'`", *open))
		return false;
	const char *close = find_closing_quote(open);

	if (!close || !strchr("\n#;", *skip(close + 1, BLANKS)))
		return false;
	statement->quote = *open;
	statement->value = trimmed(open + 1, close);
	reader->at = skip(close + 1, BLANKS ";");
	return true;
}

/* Returns where the comment on the line from @start to @end begins, or else @end. */
static const char *find_comment(const char *start, const char *end)
{
	for (const char *at = start; at < end; at++) {
		bool begins_word = at == start || strchr(BLANKS, at[-1]);
		const char *close = *at == '"' ? memchr(at + 1, '"', (size_t)(end - at - 1)) : NULL;

		if (*at == '#' && begins_word)
			return at;
		if (close)
			at = close;
	}
	return end;
}

/* A Windows path may end in a backslash too, but has no space before it. */
static bool is_continued(const char *start, const char *line_end)
{
	return line_end - start >= 2 && text_starts_with(line_end - 2, " \\\n");
}

static void read_plain_value(struct statement_reader *reader, struct statement *statement)
{
	const char *start = reader->at;
	const char *line_end = strchrnul(start, '\n');

	while (is_continued(start, line_end))
		line_end = strchrnul(line_end + 1, '\n');
	statement->value = trimmed(start, find_comment(start, line_end));
	reader->at = line_end;
}

bool statement_next(struct statement_reader *reader, struct statement *statement)
{
	const char *start = skip(reader->at, BLANKS "\n");

	while (*start == '#')
		start = skip(strchrnul(start, '\n'), BLANKS "\n");
	if (!*start)
		return false;
	*statement = (struct statement){ .is_indented = start > reader->at && start[-1] != '\n' };
	reader->at = start;
	if (!reader->values_only)
		read_name(reader, statement);
	if (!read_quoted_value(reader, statement))
		read_plain_value(reader, statement);
	return true;
}
