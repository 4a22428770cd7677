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
#include "config/dotenv.h"

#define BYTE_ORDER_MARK "\uFEFF"
/* The format of keys may change, so a secret need only have characters that a header can hold. */
#define SECRET_ALPHABET TEXT_ALPHANUMERIC "-._~+/"
#define SERVER_ALPHABET TEXT_ALPHANUMERIC "-._~+/%:[]@"
#define WORD_ALPHABET TEXT_ALPHANUMERIC "-._"

#define NOT_TEXT "is neither UTF-8 text nor UTF-16 with a byte order mark; save it as UTF-8"
#define SPLIT_KEY "has a line break inside the key, or more than one key; keep one, on one line"

struct parser {
	struct keyfile *file;
	struct fault *fault;
	const char *text;      /* its lines end in "\n" */
	const char *secret_at; /* where in .text the secret was found */
};

/* Fails with @problem, and with the number of the line that holds @at. */
static bool refuse(const struct parser *parser, const char *at, const char *problem)
{
	unsigned number = 1;

	for (const char *byte = parser->text; byte < at; byte++)
		if (*byte == '\n')
			number++;
	return fail(parser->fault, EINVAL, "is not understood: line %u %s", number, problem);
}

/* Fails because the value on the line at @at has the character @stray. */
static bool refuse_character(const struct parser *parser, const char *at, char stray)
{
	if (stray == '$' || stray == '%')
		return refuse(parser, at,
			      "refers to a variable or a command, but variables are not expanded; "
			      "write the value itself");
	if ((unsigned char)stray >= 0x80)
		return refuse(parser, at,
			      "has a curly quote or another character that is not ASCII; type it "
			      "again");
	return refuse(parser, at,
		      "has a space, a quote or another stray character inside the value; copy that "
		      "again, with nothing around it");
}

/* Copies @data to @text, which is zeroed and has room for twice @size. UTF-16 becomes UTF-8.
 * Returns false if @text ends early, at a NUL or at what is not UTF-16. */
static bool decode(char *text, const char *data, size_t size)
{
	bool is_little_endian = size >= 2 && memcmp(data, "\xFF\xFE", 2) == 0;
	bool is_big_endian = size >= 2 && memcmp(data, "\xFE\xFF", 2) == 0;

	if (!is_little_endian && !is_big_endian) {
		memcpy(text, data, size);
		return strlen(text) == size;
	}
	/* A variable that `echo >>` has added would be converted to nonsense, and go unseen. */
	if (memmem(data, size, "E2B_", strlen("E2B_")))
		return false;
	iconv_t converter = iconv_open("UTF-8", is_big_endian ? "UTF-16BE" : "UTF-16LE");
	size_t room = 2 * size;
	char *end = text;

	if ((intptr_t)converter == -1)
		return false;
	iconv(converter, (char **)&data, &size, &end, &room);
	iconv_close(converter);
	return size == 0 && text + strlen(text) == end;
}

static void unify_line_ends(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (*in != '\r')
			*out++ = *in;
		else if (in[1] != '\n')
			*out++ = '\n';
	}
	*out = '\0';
}

static bool check_utf8(const struct parser *parser)
{
	for (const char *at = parser->text; *at;) {
		bool valid;

		at += text_measure_utf8(at, strnlen(at, 4), &valid);
		if (!valid)
			return refuse(parser, at, NOT_TEXT);
	}
	return true;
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
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		file->secret = copy_member(root, names[i].key);
		if (file->secret) {
			file->team = copy_member(root, names[i].team);
			file->team_id = copy_member(root, names[i].team_id);
			parser->secret_at = strstr(parser->text, names[i].key);
			break;
		}
	}
	cJSON_Delete(root);
	if (!file->secret)
		return fail(parser->fault, EINVAL,
			    "has no key (no projectApiKey or teamApiKey); run `e2b auth login`");
	return true;
}

static bool consists_of(struct span value, const char *alphabet)
{
	return value.size > 0 && strspn(value.data, alphabet) >= value.size;
}

/* An empty value counts as unset, and gives NULL. */
static char *copy_value(struct span value)
{
	return value.size ? xstrndup(value.data, value.size) : NULL;
}

/* Takes the secret from a file in which it stands alone, apart from comments and assignments. */
static bool parse_bare_secret(struct parser *parser, enum keyfile_kind kind)
{
	struct statement_reader reader = { .at = parser->text,
					   .values_only = kind == KEYFILE_TOKEN };
	struct statement statement;
	struct span first = { 0 }, second = { 0 };
	bool has_assignments = false;

	while (statement_next(&reader, &statement)) {
		if (statement.name.size)
			has_assignments = true;
		else if (!first.data)
			first = statement.value;
		else if (!second.data)
			second = statement.value;
	}
	if (!first.size && kind == KEYFILE_TOKEN)
		return fail(parser->fault, EINVAL,
			    "has no token; write the token alone on one line");
	if (!first.size || (has_assignments && !text_starts_with(first.data, "e2b_")))
		return fail(parser->fault, EINVAL,
			    "has no key; write the key alone, or a line E2B_API_KEY=...");
	if (second.data) {
		bool starts_with_key = consists_of(first, WORD_ALPHABET);

		if (starts_with_key && consists_of(second, WORD_ALPHABET))
			return refuse(parser, second.data, SPLIT_KEY);
		return refuse(parser, starts_with_key ? second.data : first.data,
			      "is neither a key nor NAME=VALUE; remove any text around the key or "
			      "the JSON, such as a comment or a Markdown fence");
	}
	parser->file->secret = copy_value(first);
	parser->secret_at = first.data;
	return true;
}

static bool take_server_variable(const struct parser *parser, struct span value, char **slot)
{
	*slot = copy_value(value);
	if (!*slot)
		return true;
	/* A URL may have a '%', but not at its start, where it marks a variable of Windows. */
	size_t length = value.data[0] == '%' ? 0 : strspn(*slot, SERVER_ALPHABET);

	if (length < value.size)
		return refuse_character(parser, value.data, value.data[length]);
	return true;
}

/* A key that wrapped when it was pasted leaves its last digits alone on the next line. */
static bool check_key_is_whole(const struct parser *parser)
{
	struct statement_reader reader = { .at = strchrnul(parser->secret_at, '\n') };
	struct statement next;

	if (!statement_next(&reader, &next) || next.name.size)
		return true;
	if (consists_of(next.value, "0123456789abcdef"))
		return refuse(parser, next.value.data, SPLIT_KEY);
	return true;
}

static bool parse_dotenv(struct parser *parser)
{
	struct server_variables *server = &parser->file->server;
	struct dotenv dotenv = { 0 };
	const struct statement *set = dotenv.assignments;

	if (!dotenv_read(&dotenv, parser->text))
		return refuse(parser, dotenv.problem_at, dotenv.problem);
	if (!take_server_variable(parser, set[DOTENV_API_URL].value, &server->api_url) ||
	    !take_server_variable(parser, set[DOTENV_DOMAIN].value, &server->domain) ||
	    !take_server_variable(parser, set[DOTENV_DEBUG].value, &server->debug))
		return false;
	server->sandbox_url = copy_value(set[DOTENV_SANDBOX_URL].value);

	parser->file->secret = copy_value(set[DOTENV_API_KEY].value);
	parser->secret_at = set[DOTENV_API_KEY].value.data;
	if (!parser->file->secret)
		return parse_bare_secret(parser, KEYFILE_KEY);
	return check_key_is_whole(parser);
}

static bool find_secret(struct parser *parser, enum keyfile_kind kind)
{
	const char *first = parser->text + strspn(parser->text, " \t\n");

	if (kind == KEYFILE_TOKEN)
		return parse_bare_secret(parser, kind);
	if (*first == '{')
		return check_utf8(parser) && parse_cli_config(parser);
	return parse_dotenv(parser);
}

static bool check_secret(const struct parser *parser)
{
	const char *secret = parser->file->secret;
	const char *rest = secret + strspn(secret, SECRET_ALPHABET);

	rest += strspn(rest, "="); /* the padding of base64 */
	if (strpbrk(secret, "\r\n"))
		return refuse(parser, parser->secret_at, SPLIT_KEY);
	if (text_starts_with(secret, "sk_e2b_"))
		return refuse(parser, parser->secret_at,
			      "holds an access token (sk_e2b_...), which cannot list sandboxes; "
			      "use an API key (e2b_...) from the E2B dashboard");
	if (*rest)
		return refuse_character(parser, parser->secret_at, *rest);
	return true;
}

bool keyfile_parse(struct keyfile *file, enum keyfile_kind kind, const char *data, size_t size,
		   struct fault *fault)
{
	char *text = xzalloc(2 * size + 1);
	struct parser parser = { .file = file, .fault = fault, .text = text };
	bool ok = decode(text, data, size);

	unify_line_ends(text);
	if (text_starts_with(text, BYTE_ORDER_MARK))
		parser.text += strlen(BYTE_ORDER_MARK);
	if (ok)
		ok = find_secret(&parser, kind) && check_secret(&parser);
	else
		refuse(&parser, text + strlen(text), NOT_TEXT);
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
