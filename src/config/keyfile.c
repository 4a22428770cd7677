#include "config/keyfile.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/secret.h"
#include "base/text.h"

#define BLANK " \t"
#define LINE_END "\r\n"
#define NAME_ALPHABET TEXT_ALPHANUMERIC "_.-"
#define BYTE_ORDER_MARK "\uFEFF"
#define NOT_ASCII "has a curly quote or another character that is not ASCII; type it again"
#define SPLIT_KEY "has a line break inside the key, or more than one key; keep one, on one line"

static const char *const variables[] = { "E2B_API_KEY", "E2B_API_URL", "E2B_DOMAIN", "E2B_DEBUG",
					 "E2B_SANDBOX_URL" };
/* The first four decide which key goes to which server, so they are read more strictly. */
#define KEY_VARIABLES 4

struct parser {
	struct keyfile *file;
	struct fault *fault;
	const char *text;
	const char *secret_at; /* where in .text the secret was found */
};

/* A line of a .env. Its parts point into the text, and a quoted value may span several lines. */
struct line {
	const char *name, *value;
	size_t name_length, value_length; /* the first is 0 for a value that stands alone */
	bool quoted;
};

/* Fails with @problem, and with the number of the line that holds @at. */
static bool refuse(const struct parser *parser, const char *at, const char *problem)
{
	unsigned number = 1;

	for (const char *byte = parser->text; byte < at; byte++)
		number += *byte == '\n' || (*byte == '\r' && byte[1] != '\n');
	return fail(parser->fault, EINVAL, "is not understood: line %u %s", number, problem);
}

/* Converts @data to UTF-8 in @text, which is zeroed and has room for twice @size. */
static bool decode(const struct parser *parser, const char *data, size_t size, char *text)
{
	bool utf16 = size >= 2 && (!memcmp(data, "\xFF\xFE", 2) || !memcmp(data, "\xFE\xFF", 2));
	iconv_t converter = iconv_open("UTF-8", utf16 ? "UTF-16" : "UTF-8");
	size_t room = 2 * size;
	char *end = text;

	if ((intptr_t)converter == -1)
		return fail(parser->fault, errno, "cannot be decoded: %m; save it as UTF-8");
	iconv(converter, (char **)&data, &size, &end, &room);
	iconv_close(converter);
	/* The text ends at the first byte that could not be converted, or at a NUL. */
	return (!size && strchr(text, '\0') == end) ||
	       refuse(parser, strchr(text, '\0'),
		      "is neither UTF-8 text nor UTF-16 with a byte order mark; save it as UTF-8");
}

static char *copy_member(const cJSON *object, const char *name)
{
	const char *text = name ? json_get_string(object, name) : NULL;

	return text && *text ? xstrdup(text) : NULL;
}

static bool refuse_json(const struct parser *parser, const struct fault *syntax)
{
	const char *at = parser->text;
	char *problem =
		xformat("is %s; remove any comment or last comma, or run `e2b auth login` again",
			syntax->message);

	/* json_parse() reads a rewritten copy, so it cannot tell where the text goes wrong. */
	cJSON_Delete(cJSON_ParseWithOpts(parser->text, &at, true));
	refuse(parser, at, problem);
	free(problem);
	return false;
}

static bool parse_cli_config(struct parser *parser)
{
	/* The CLI has renamed its fields twice, and old ones linger. The newest come first. */
	static const struct {
		const char *key, *team, *team_id;
	} names[] = {
		{ "projectApiKey", "projectName", "projectId" },
		{ "teamApiKey", "teamName", "teamId" },
		{ "defaultTeamApiKey", NULL, "defaultTeamId" },
	};
	struct keyfile *file = parser->file;
	struct fault syntax;
	cJSON *root = json_parse(parser->text, strlen(parser->text), &syntax);

	if (!root)
		return refuse_json(parser, &syntax);
	for (size_t i = 0; i < COUNT_OF(names) && !file->secret; i++) {
		file->secret = copy_member(root, names[i].key);
		file->team = file->secret ? copy_member(root, names[i].team) : NULL;
		file->team_id = file->secret ? copy_member(root, names[i].team_id) : NULL;
		parser->secret_at = strstr(parser->text, names[i].key);
	}
	cJSON_Delete(root);
	return file->secret ||
	       fail(parser->fault, EINVAL,
		    "has no key (no projectApiKey or teamApiKey); run `e2b auth login`");
}

/* If @text starts with "NAME=", as some shell or loader writes it, returns what follows. */
static const char *read_name(const char *text, struct line *line)
{
	static const char *const prefixes[] = { "export ", "export\t", "declare -x ", "set ",
						"$env:" };
	const char *name = text;

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(text, prefixes[i]))
			name += strlen(prefixes[i]);
	name += strspn(name, BLANK);
	size_t length = strspn(name, NAME_ALPHABET);
	const char *sign = name + length + strspn(name + length, BLANK);

	if (!length || *sign != '=')
		return text;
	*line = (struct line){ .name = name, .name_length = length };
	return sign + 1;
}

/* Finds the quote that closes @open, perhaps lines later. Returns NULL if there is none or if more
 * than a comment follows it, so that a stray quote cannot hide the lines below. */
static const char *closing_quote(const char *open)
{
	const char *at = open + 1;

	if (!*open || !strchr("\"'`", *open))
		return NULL;
	for (; *at && *at != *open; at++)
		if (*at == '\\' && *open == '"' && at[1])
			at++;
	return *at && strchr(LINE_END "#;", at[1 + strspn(at + 1, BLANK)]) ? at : NULL;
}

/* Returns the end of the line on which the value ends. */
static const char *read_value(const char *text, struct line *line)
{
	const char *value = text + strspn(text, BLANK), *end = closing_quote(value);

	line->quoted = end != NULL;
	if (line->quoted)
		value += 1 + strspn(value + 1, BLANK);
	else
		for (end = value; !strchr(LINE_END, *end); end++)
			if (*end == '#' && (end == value || strchr(BLANK, end[-1])))
				break;
	const char *line_end = end + strcspn(end, LINE_END);

	while (end > value && strchr(BLANK, end[-1]))
		end--;
	line->value = value;
	line->value_length = (size_t)(end - value);
	return line_end;
}

/* Reads the next line that is neither blank nor a comment, or returns false at the end. */
static bool next_line(const char **text, enum keyfile_kind kind, struct line *line)
{
	while (*(*text += strspn(*text, BLANK LINE_END)) == '#')
		*text += strcspn(*text, LINE_END);
	if (!**text)
		return false;
	*line = (struct line){ 0 };
	*text = read_value(kind == KEYFILE_KEY ? read_name(*text, line) : *text, line);
	return true;
}

/* Whether the value of @line seems to set @variable, as in "export A=1 E2B_DOMAIN=x". */
static bool hides_assignment(const struct line *line, const char *variable)
{
	const char *at = memmem(line->value, line->value_length, variable, strlen(variable));

	return at && !line->quoted && (at == line->value || !strchr(NAME_ALPHABET "${", at[-1])) &&
	       at + strlen(variable) < line->value + line->value_length &&
	       !strchr(NAME_ALPHABET, at[strlen(variable)]);
}

/* Stores the value if @line sets one of our variables. As in a shell, the last one wins. */
static bool assign(struct parser *parser, const struct line *line)
{
	struct keyfile *file = parser->file;
	char **slots[COUNT_OF(variables)] = { &file->secret, &file->server.api_url,
					      &file->server.domain, &file->server.debug,
					      &file->server.sandbox_url };

	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		if (i < KEY_VARIABLES && hides_assignment(line, variables[i]))
			return refuse(parser, line->value,
				      "sets an E2B_ variable in an unknown form; write NAME=VALUE, "
				      "one a line");
		if (line->name_length != strlen(variables[i]) ||
		    !text_starts_with(line->name, variables[i]))
			continue;
		for (size_t at = 0; i < KEY_VARIABLES && at < line->value_length; at++)
			if ((signed char)line->value[at] < 0)
				return refuse(parser, line->value + at, NOT_ASCII);
		secret_free(*slots[i]);
		*slots[i] = line->value_length ? xstrndup(line->value, line->value_length) : NULL;
		if (slots[i] == &file->secret)
			parser->secret_at = line->value;
	}
	return true;
}

static bool has_only(const struct line *line, const char *alphabet)
{
	return line->value_length && strspn(line->value, alphabet) >= line->value_length;
}

/* If a line assigns the key, lines that assign nothing are passed over, since the file may be a
 * shell script. Otherwise the key must stand alone. */
static bool parse_lines(struct parser *parser, enum keyfile_kind kind)
{
	struct line line, previous = { 0 }, bare = { 0 }, extra = { 0 };
	bool assignments = false;

	for (const char *text = parser->text; next_line(&text, kind, &line); previous = line) {
		if (!assign(parser, &line))
			return false;
		if (line.name)
			assignments = true;
		else if (previous.name && previous.value == parser->secret_at &&
			 has_only(&line, "0123456789abcdef"))
			return refuse(parser, line.value, SPLIT_KEY);
		else if (!bare.value)
			bare = line;
		else if (!extra.value)
			extra = line;
	}
	if (parser->file->secret)
		return true;
	if (!bare.value_length || (assignments && !text_starts_with(bare.value, "e2b_")))
		return fail(parser->fault, EINVAL, "%s",
			    kind == KEYFILE_KEY
				    ? "has no key; write the key alone, or a line E2B_API_KEY=..."
				    : "has no token; write the token alone on one line");
	if (extra.value && has_only(&bare, NAME_ALPHABET) && has_only(&extra, NAME_ALPHABET))
		return refuse(parser, extra.value, SPLIT_KEY);
	if (extra.value)
		return refuse(parser, has_only(&bare, NAME_ALPHABET) ? extra.value : bare.value,
			      "is neither a key nor NAME=VALUE; remove any text around the key or "
			      "the JSON, such as a comment or a Markdown fence");
	parser->file->secret = xstrndup(bare.value, bare.value_length);
	parser->secret_at = bare.value;
	return true;
}

/* The format of keys may change, so a secret need only have characters that a header can hold. */
static bool check_secret(const struct parser *parser)
{
	const char *secret = parser->file->secret, *at = parser->secret_at;
	const char *rest = secret + strspn(secret, TEXT_ALPHANUMERIC "-._~+/");

	if (strpbrk(secret, LINE_END))
		return refuse(parser, at, SPLIT_KEY);
	if (text_starts_with(secret, "sk_e2b_"))
		return refuse(parser, at,
			      "holds an access token (sk_e2b_...), which cannot list sandboxes; "
			      "use an API key (e2b_...) from the E2B dashboard");
	if (secret[0] == '$')
		return refuse(parser, at,
			      "refers to a variable, which is not expanded; write the key itself");
	if ((signed char)*rest < 0)
		return refuse(parser, at, NOT_ASCII);
	return !rest[strspn(rest, "=")] ||
	       refuse(parser, at,
		      "has a space, a quote or another stray character inside the secret; copy "
		      "that again, with nothing around it");
}

bool keyfile_parse(struct keyfile *file, enum keyfile_kind kind, const char *data, size_t size,
		   struct fault *fault)
{
	char *text = xzalloc(2 * size + 1);
	struct parser parser = { .file = file, .fault = fault, .text = text };
	bool ok = decode(&parser, data, size, text);

	if (text_starts_with(text, BYTE_ORDER_MARK))
		parser.text += strlen(BYTE_ORDER_MARK);
	bool is_json =
		kind == KEYFILE_KEY && parser.text[strspn(parser.text, BLANK LINE_END)] == '{';

	ok = ok && (is_json ? parse_cli_config(&parser) : parse_lines(&parser, kind)) &&
	     check_secret(&parser);
	explicit_bzero(text, 2 * size);
	free(text);
	return ok;
}

void keyfile_free(struct keyfile *file)
{
	secret_free(file->secret);
	free(file->server.api_url);
	free(file->server.domain);
	free(file->server.sandbox_url);
	free(file->server.debug);
	free(file->team);
	free(file->team_id);
	*file = (struct keyfile){ 0 };
}
