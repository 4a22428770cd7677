#include "config/statement.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/secret.h"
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
	bool appends = text_starts_with(sign, "+=");

	if (length == 0 || (*sign != '=' && !appends))
		return;
	statement->name = (struct span){ .data = name, .size = length };
	statement->appends = appends;
	reader->at = skip(strchr(sign, '=') + 1, BLANKS);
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

/* Makes the lines up to @end text. */
static void extend_text(struct statement_reader *reader, const char *end)
{
	if (!reader->text_end || end > reader->text_end)
		reader->text_end = end;
}

/* An apostrophe inside a word, as in "it's", opens no quote. */
static bool opens_quote(const char *start, const char *at)
{
	if (*at != '"' && *at != '\'')
		return false;
	return at == start || strchr(BLANKS "=$(\"'", at[-1]);
}

static bool opens_comment(const char *start, const char *at)
{
	if (*at != '#')
		return false;
	return at == start || strchr(BLANKS, at[-1]);
}

/* Reads up to a comment or the end of the line. Where a shell would take a quote as open beyond
 * that, the lines up to its end become text. In an unquoted value of a .env, quotes after the first
 * word are ordinary characters. */
static void read_plain_value(struct statement_reader *reader, struct statement *statement)
{
	const char *start = reader->at;
	const char *line_end = strchrnul(start, '\n');
	const char *first_word_end = start + strcspn(start, BLANKS "\n");
	const char *at = start;

	for (; at < line_end && !opens_comment(start, at); at++) {
		if (!opens_quote(start, at))
			continue;
		const char *close = find_closing_quote(at);
		bool may_span_lines = !statement->name.size || at < first_word_end;

		if (close && close < line_end)
			at = close;
		else if (close && may_span_lines && !statement->is_text)
			extend_text(reader, close);
	}
	statement->value = trimmed(start, at);
	reader->at = line_end;
}

/* Finds the last line of the here-document that @command opens, in the @lines after it. Returns
 * NULL if it opens none. */
static const char *find_here_document_end(const char *command, const char *lines)
{
	const char *arrows = strstr(command, "<<");

	if (!arrows)
		return NULL;
	const char *word = skip(arrows + 2, BLANKS "-\\\"'");
	size_t length = strcspn(word, BLANKS "\"';|&<>)");

	if (length == 0 || strchr("0123456789", *word))
		return NULL; /* a here-string, or a shift in arithmetic */
	while (*lines) {
		const char *line = skip(lines, "\t\n");

		lines = strchrnul(line, '\n');
		if (line + length == lines && memcmp(line, word, length) == 0)
			break;
	}
	return lines;
}

static bool matches_any(const char *command, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, command, 0) == 0)
			return true;
	return false;
}

/* Notes the blocks and the here-document that a shell's @command opens or closes. */
static void follow_command(struct statement_reader *reader, const char *command)
{
	/* clang-format off */
	static const char *const openers[] = {
		"if[ (]*", "*; if *", "case *", "switch[ (]*", "for[ (]*", "foreach[ (]*",
		"while[ (]*", "until *", "function *", "*[{(]", "*) { *", NULL,
	};
	static const char *const closers[] = {
		"fi", "fi[ ;]*", "*; fi", "*;fi", "esac", "*; esac", "done", "done[ ;]*", "*; done",
		"end", "*; end", "endif", "endsw", "[})]*", "* }", NULL,
	};
	/* clang-format on */
	const char *document_end = find_here_document_end(command, reader->at);

	if (document_end)
		extend_text(reader, document_end);
	if (matches_any(command, openers))
		reader->open_blocks++;
	if (matches_any(command, closers) && reader->open_blocks > 0)
		reader->open_blocks--;
}

static bool continues_on_next_line(const char *text)
{
	const char *backslash = strchr(text, '\\');

	/* A Windows path may end in a backslash too, but it has others before that one. */
	if (backslash && !backslash[1])
		return true;
	return matches_any(text, (const char *const[]){ "* \\\\", "* &&", "* ||", NULL });
}

/* Notes what the unquoted @statement means for those that follow it. */
static void follow(struct statement_reader *reader, const struct statement *statement)
{
	char *text = xstrndup(statement->value.data, statement->value.size);
	bool is_command = !statement->name.size || text_starts_with(text, "$(") || text[0] == '(';

	if (continues_on_next_line(text) && *reader->at)
		extend_text(reader, strchrnul(reader->at + 1, '\n'));
	if (is_command && !statement->is_text)
		follow_command(reader, text);
	secret_free(text);
}

bool statement_next(struct statement_reader *reader, struct statement *statement)
{
	const char *start = skip(reader->at, BLANKS "\n");

	while (*start == '#')
		start = skip(strchrnul(start, '\n'), BLANKS "\n");
	if (!*start)
		return false;
	reader->at = start;

	*statement = (struct statement){ .is_text = reader->text_end && start <= reader->text_end };
	if (statement->is_text || reader->open_blocks > 0)
		statement->enclosure = reader->enclosure;
	else
		reader->enclosure = start;

	if (!reader->values_only)
		read_name(reader, statement);
	if (read_quoted_value(reader, statement))
		return true;
	read_plain_value(reader, statement);
	follow(reader, statement);
	return true;
}
