#include "config/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "config/url.h"

#define DEFAULT_API_URL "https://api.e2b.app"

const char *const api_version_names[] = { "auto", "v2", "v1", NULL };
const char *const states_names[] = { "all", "running", "paused", NULL };

/* An empty variable counts as unset. */
static char *variable(const char *name)
{
	char *value = getenv(name);

	return value && value[strspn(value, " \t\r\n")] ? value : NULL;
}

static bool load_login(struct config *config, struct fault *fault)
{
	const char *home = path_home();

	/* The CLI's login is meant for the CLI's server, so it is never sent to an api_url. */
	if (!home || config->api_url)
		return true;
	char *path = xformat("%s/.e2b/config.json", home);
	bool ok = (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) ||
		  credentials_load(&config->credentials, CREDENTIALS_LOGIN, path, fault);

	free(path);
	return ok;
}

static bool find_credentials(struct config *config, struct fault *fault)
{
	struct credentials *credentials = &config->credentials;
	char *key = variable("E2B_API_KEY");
	bool ok;

	if (config->token_file)
		ok = credentials_load(credentials, CREDENTIALS_TOKEN, config->token_file, fault);
	else if (config->key_file)
		ok = credentials_load(credentials, CREDENTIALS_KEY_FILE, config->key_file, fault);
	else if (key)
		ok = credentials_from_variable(credentials, key, fault);
	else
		ok = load_login(config, fault);

	/* `ps e` shows the environment, and fusermount3 would inherit it. */
	if (key)
		explicit_bzero(key, strlen(key));
	return ok;
}

static bool find_server(struct config *config, struct fault *fault)
{
	const struct keyfile *file = &config->credentials.saved;
	const struct candidate {
		const char *value, *origin;
		char *(*to_url)(const char *value, const char *origin, struct fault *fault);
	} candidates[] = {
		{ config->api_url, "option", url_from_text },
		{ file->api_url, "E2B_API_URL in key_file", url_from_text },
		{ file->domain, "E2B_DOMAIN in key_file", url_from_domain },
		{ variable("E2B_API_URL"), "E2B_API_URL", url_from_text },
		{ variable("E2B_DOMAIN"), "E2B_DOMAIN", url_from_domain },
		{ DEFAULT_API_URL, "default", url_from_text },
	};
	const struct candidate *chosen = candidates;

	while (!chosen->value)
		chosen++;
	replace_string(&config->api_url, chosen->to_url(chosen->value, chosen->origin, fault));
	config->api_url_origin = xstrdup(chosen->origin);
	return config->api_url != NULL;
}

static bool check_ca_file(const char *path, struct fault *fault)
{
	struct stat status;

	if (access(path, R_OK) != 0 || stat(path, &status) != 0)
		return fail(
			fault, errno,
			"cannot read ca_file %s: %m; give the path of a PEM file of certificates",
			path);
	return S_ISREG(status.st_mode) ||
	       fail(fault, EINVAL, "ca_file %s is not a file; give a PEM file of certificates",
		    path);
}

bool config_resolve(struct config *config, struct fault *fault)
{
	char **paths[] = { &config->key_file, &config->token_file, &config->ca_file };

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (*paths[i])
			replace_string(paths[i], path_absolute(*paths[i]));
	return find_credentials(config, fault) && find_server(config, fault) &&
	       (!config->ca_file || check_ca_file(config->ca_file, fault));
}

bool config_require_key(const struct config *config, struct fault *fault)
{
	if (config->credentials.secret)
		return true;
	if (strcmp(config->api_url_origin, "option") == 0)
		return fail(fault, EACCES,
			    "no API key for api_url (the login in ~/.e2b is not sent to it); "
			    "set E2B_API_KEY or give -o key_file=PATH");
	return fail(fault, EACCES,
		    "no API key; set E2B_API_KEY, give -o key_file=PATH, or run `e2b auth login`");
}

void config_free(struct config *config)
{
	char *strings[] = {
		config->source,	  config->mountpoint, config->api_url,
		config->key_file, config->token_file, config->api_url_origin,
		config->team_id,  config->ca_file,    config->filter.template,
	};

	for (size_t i = 0; i < COUNT_OF(strings); i++)
		free(strings[i]);
	for (size_t i = 0; i < config->filter.metadata.count; i++) {
		free(config->filter.metadata.items[i].key);
		free(config->filter.metadata.items[i].value);
	}
	free(config->filter.metadata.items);
	map_free(&config->given);
	credentials_free(&config->credentials);
}
