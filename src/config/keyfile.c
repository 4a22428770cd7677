#include "config/keyfile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/secret.h"
#include "base/text.h"
#include "config/dotenv.h"

static const char *const variables[] = { "E2B_API_KEY", "E2B_API_URL", "E2B_DOMAIN",
					 "E2B_SANDBOX_URL", "E2B_DEBUG" };
#define KEY_VARIABLES 3 /* the first so many decide which key goes where */

static bool broken_line(struct fault *fault)
{
	return fail(fault, EINVAL,
		    "has a line break inside the key, or more than one key; keep one, on one line");
}

static bool is_json(const char *text)
{
	return text[strspn(text, " \t\n")] == '{';
}

static char *copy_member(const cJSON *object, const char *name)
{
	const char *text = name ? json_get_string(object, name) : NULL;

	return text && *text ? xstrdup(text) : NULL;
}

static bool parse_cli_config(struct keyfile *file, const char *text, struct fault *fault)
{
	/* The CLI has renamed its fields twice, and old ones linger. The newest come first. */
	static const struct {
		const char *key, *team, *team_id;
	} names[] = {
		{ "projectApiKey", "projectName", "projectId" },
		{ "teamApiKey", "teamName", "teamId" },
		{ "defaultTeamApiKey", NULL, "defaultTeamId" },
	};
	struct fault syntax;
	cJSON *root = json_parse(text, strlen(text), &syntax);

	if (!root)
		return fail(fault, EINVAL, "is %s; run `e2b auth login` to write it again",
			    syntax.message);
	for (size_t i = 0; i < COUNT_OF(names) && !file->secret; i++) {
		file->secret = copy_member(root, names[i].key);
		if (file->secret) {
			file->team = copy_member(root, names[i].team);
			file->team_id = copy_member(root, names[i].team_id);
		}
	}
	cJSON_Delete(root);
	return file->secret ||
	       fail(fault, EINVAL,
		    "has no key (no projectApiKey or teamApiKey); run `e2b auth login`");
}

/* As in a shell, the last assignment wins. */
static void assign(struct keyfile *file, const struct dotenv_line *line)
{
	char **slots[COUNT_OF(variables)] = { &file->secret, &file->api_url, &file->domain,
					      &file->sandbox_url, &file->debug };

	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		if (strcmp(line->name, variables[i]) == 0) {
			secret_free(*slots[i]);
			*slots[i] = *line->value ? xstrdup(line->value) : NULL;
		}
	}
}

/* Ignoring a setting that we cannot parse might send the key to the wrong server. */
static bool check_understood(const struct dotenv_line *line, struct fault *fault)
{
	for (size_t i = 0; i < KEY_VARIABLES && !line->quoted; i++) {
		const char *at = strstr(line->value, variables[i]);

		if (at && (at == line->value || strchr(" \t;", at[-1])) &&
		    strspn(at + strlen(variables[i]), " \t=:"))
			return fail(fault, EINVAL,
				    "sets %s in a form that is not understood; write NAME=VALUE, "
				    "one a line",
				    variables[i]);
	}
	return true;
}

static bool parse_lines(struct keyfile *file, char *text, bool with_names, struct fault *fault)
{
	struct dotenv_line line;
	const char *bare = NULL;
	size_t bare_lines = 0, assignments = 0;
	bool after_key = false;

	while (dotenv_next(&text, with_names, &line)) {
		if (with_names && !check_understood(&line, fault))
			return false;
		if (line.name) {
			assign(file, &line);
			assignments++;
		} else if (after_key && text_consists_of(line.value, "0123456789abcdef")) {
			return broken_line(fault);
		} else {
			bare = line.value;
			bare_lines++;
		}
		after_key = line.name && strcmp(line.name, variables[0]) == 0;
	}
	if (!assignments && bare_lines > 1 && text_consists_of(bare, TEXT_ALPHANUMERIC "_-."))
		return broken_line(fault);
	if (!file->secret && bare_lines == 1 && *bare &&
	    (!assignments || text_starts_with(bare, "e2b_")))
		file->secret = xstrdup(bare);
	return file->secret ||
	       fail(fault, EINVAL, "%s",
		    with_names ? "has no key; write the key alone, or a line E2B_API_KEY=..."
			       : "has no token; write the token alone on one line");
}

static bool check_secret(const char *secret, struct fault *fault)
{
	if (strpbrk(secret, "\r\n"))
		return broken_line(fault);
	if (text_starts_with(secret, "sk_e2b_"))
		return fail(fault, EINVAL,
			    "holds an access token (sk_e2b_...), which cannot list sandboxes; "
			    "use an API key (e2b_...) from the E2B dashboard");
	if (secret[0] == '$')
		return fail(fault, EINVAL,
			    "refers to a variable, which is not expanded; write the key itself");
	/* Only the alphabet of a bearer token is checked, because the format of keys may change. */
	const char *rest = secret + strspn(secret, TEXT_ALPHANUMERIC "-._~+/");

	return !rest[strspn(rest, "=")] ||
	       fail(fault, EINVAL,
		    "has a space, a quote or another stray character inside the secret; copy that "
		    "again, with nothing around it");
}

/* Whether some line of @text begins with @start, spaces apart. */
static bool has_line(const char *text, const char *start)
{
	for (; *text; text = strchrnul(text, '\n')) {
		text += strspn(text, " \t\n");
		if (text_starts_with(text, start))
			return true;
	}
	return false;
}

/* Names what was pasted around a key or a config, which may be why neither was found; or NULL. */
static const char *find_wrapping(const char *text)
{
	if (has_line(text, "```") || has_line(text, "~~~"))
		return "a Markdown code fence (```)";
	if (!is_json(text) && has_line(text, "{"))
		return "a comment or other text before its JSON";
	if (is_json(text) && (has_line(text, "//") || has_line(text, "/*") || has_line(text, "#")))
		return "a comment, which JSON does not allow";
	return NULL;
}

bool keyfile_parse_key(struct keyfile *file, const char *data, size_t size, struct fault *fault)
{
	char *text = dotenv_decode(data, size);
	const char *wrapping = find_wrapping(text); /* before parsing cuts the text up */
	bool found = is_json(text) ? parse_cli_config(file, text, fault)
				   : parse_lines(file, text, true, fault);

	secret_free(text);
	if (!found && wrapping)
		return fail(fault, EINVAL, "has %s; remove that", wrapping);
	return found && check_secret(file->secret, fault);
}

bool keyfile_parse_token(struct keyfile *file, const char *data, size_t size, struct fault *fault)
{
	char *text = dotenv_decode(data, size);
	bool found = parse_lines(file, text, false, fault);

	secret_free(text);
	return found && check_secret(file->secret, fault);
}

void keyfile_free(struct keyfile *file)
{
	secret_free(file->secret);
	free(file->api_url);
	free(file->domain);
	free(file->sandbox_url);
	free(file->debug);
	free(file->team);
	free(file->team_id);
	*file = (struct keyfile){ 0 };
}
