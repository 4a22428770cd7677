#include "config/config.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "config/url.h"

#define DEFAULT_API_URL "https://api.e2b.app"
/* Where the SDKs look when E2B_DEBUG is true. */
#define DEBUG_API_URL "http://localhost:3000"
#define DEBUG_SANDBOX_URL "http://localhost:49983"

const char *const api_version_names[] = { "auto", "v2", "v1", NULL };
const char *const states_names[] = { "all", "running", "paused", NULL };
const char *const ctl_verb_names[] = { "extend", "pause", "resume", "kill", NULL };

/* An empty variable counts as unset. */
static char *variable(const char *name)
{
	char *value = getenv(name);

	return value && value[strspn(value, " \t\r\n")] ? value : NULL;
}

/* Lends the user's home directory, or gives NULL. A mount from fstab may have no HOME. */
static const char *home_directory(void)
{
	const char *home = getenv("HOME");

	if (home && *home)
		return home;
	const struct passwd *user = getpwuid(getuid());

	return user ? user->pw_dir : NULL;
}

/* Returns a path that the caller frees. A leading "~/" is expanded, as no shell does that after
 * "-o name=". */
static char *make_absolute(const char *path)
{
	const char *home = text_starts_with(path, "~/") ? home_directory() : NULL;
	char here[PATH_MAX];

	if (home)
		return xformat("%s%s", home, path + 1);
	if (path[0] == '/' || !getcwd(here, sizeof(here)))
		return xstrdup(path);
	return xformat("%s/%s", strcmp(here, "/") == 0 ? "" : here, path);
}

static void note_local_file(struct config *config, const char *setting, const char *path)
{
	VECTOR_PUSH(&config->local_files, ((struct pair){ xstrdup(setting), xstrdup(path) }));
}

/* Makes the option *@path absolute, if it was given. */
static void resolve_path(struct config *config, const char *option, char **path)
{
	if (!*path)
		return;
	replace_string(path, make_absolute(*path));
	note_local_file(config, option, *path);
}

static bool load(struct config *config, enum credentials_kind kind, const char *path,
		 struct fault *fault)
{
	return credentials_load(&config->credentials, kind, path, config->timeout, fault);
}

static bool is_missing(const char *path)
{
	if (access(path, F_OK) == 0)
		return false;
	return errno == ENOENT || errno == ENOTDIR;
}

static bool load_login(struct config *config, struct fault *fault)
{
	const char *home = home_directory();

	/* The CLI's login is meant for the CLI's server, so it is never sent to an api_url. */
	if (!home || config->api_url)
		return true;
	char *path = xformat("%s/.e2b/config.json", home);
	bool ok = true;

	if (!is_missing(path)) {
		note_local_file(config, "the e2b login", path);
		ok = load(config, CREDENTIALS_LOGIN, path, fault);
	}
	free(path);
	return ok;
}

static bool find_credentials(struct config *config, struct fault *fault)
{
	char *key = variable("E2B_API_KEY");
	bool ok;

	if (config->token_file)
		ok = load(config, CREDENTIALS_TOKEN, config->token_file, fault);
	else if (config->key_file)
		ok = load(config, CREDENTIALS_KEY_FILE, config->key_file, fault);
	else if (key)
		ok = load(config, CREDENTIALS_VARIABLE, NULL, fault);
	else
		ok = load_login(config, fault);

	/* `ps e` shows the environment, and fusermount3 would inherit it. */
	if (key)
		explicit_bzero(key, strlen(key));
	return ok;
}

static bool require_key(const struct config *config, struct fault *fault)
{
	if (config->credentials.secret || config->print_config)
		return true;
	if (config->api_url)
		return fail(fault, EACCES,
			    "no API key for api_url (the login in ~/.e2b is not sent to it); "
			    "set E2B_API_KEY or give -o key_file=PATH");
	return fail(fault, EACCES,
		    "no API key; set E2B_API_KEY, give -o key_file=PATH, or run `e2b auth login`");
}

static bool is_true(const char *text)
{
	return text && strcasecmp(text, "true") == 0;
}

/* Sets the URLs from @source, and @where says where that is. The source that names the API also
 * names the sandboxes' hosts, so that one server's tokens never go to another's. */
static bool use_source(struct config *config, const struct server_variables *source,
		       const char *where, struct fault *fault)
{
	bool debug = is_true(source->debug);
	const char *url = source->api_url ? source->api_url : debug ? DEBUG_API_URL : NULL;
	const char *name = source->api_url ? "E2B_API_URL" : debug ? "E2B_DEBUG" : "E2B_DOMAIN";

	config->api_url_origin = xformat("%s%s", name, where);
	config->api_url = url ? url_from_text(url, config->api_url_origin, fault)
			      : url_from_domain(source->domain, config->api_url_origin, fault);
	if (!config->api_url)
		return false;
	char *named = source->domain ? url_from_domain(source->domain, "", &(struct fault){ 0 })
				     : xstrdup(config->api_url);

	config->domain = named ? url_domain(named) : NULL;
	free(named);

	if (config->sandbox_url || (!source->sandbox_url && !debug))
		return true;
	url = source->sandbox_url ? source->sandbox_url : DEBUG_SANDBOX_URL;
	name = source->sandbox_url ? "E2B_SANDBOX_URL" : "E2B_DEBUG";
	config->sandbox_url_origin = xformat("%s%s", name, where);
	config->sandbox_url = url_from_text(url, config->sandbox_url_origin, fault);
	/* The variable is the SDKs' too, and a mount without fs/ has no use for it. */
	return config->sandbox_url || !config->files;
}

static bool find_server(struct config *config, struct fault *fault)
{
	const struct server_variables *file = &config->credentials.saved.server;
	const struct server_variables environment = {
		.api_url = variable("E2B_API_URL"),
		.domain = variable("E2B_DOMAIN"),
		.sandbox_url = variable("E2B_SANDBOX_URL"),
		.debug = file->debug ? NULL : variable("E2B_DEBUG"),
	};
	/* As in the SDKs, E2B_DEBUG gives way to a URL, but not to a domain. */
	bool in_file = file->api_url ||
		       (is_true(file->debug) ? !environment.api_url
					     : file->domain && !is_true(environment.debug));

	if (!config->api_url) {
		if (in_file)
			return use_source(config, file, " in key_file", fault);
		if (environment.api_url || environment.domain || is_true(environment.debug))
			return use_source(config, &environment, "", fault);
		config->api_url = xstrdup(DEFAULT_API_URL);
	}
	config->domain = url_domain(config->api_url);
	return true;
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

/* Makes the paths in one of OpenSSL's variables absolute, because the HTTP layer reads it after the
 * daemon has left this directory. As in OpenSSL, a path that cannot be read is skipped. */
static void resolve_trust_variable(struct config *config, const char *name, const char *separators)
{
	char *value = config->ca_file ? NULL : variable(name);
	char *list = value ? xstrdup(value) : NULL;
	struct buffer usable = { 0 };

	for (char *rest = list; rest;) {
		const char *element = strsep(&rest, separators);
		char *path = make_absolute(element);

		/* An empty element must not stand for the working directory. */
		if (*element && access(path, R_OK) == 0) {
			buffer_format(&usable, "%s%s", usable.size ? ":" : "", path);
			note_local_file(config, name, path);
		}
		free(path);
	}
	if (usable.size)
		setenv(name, usable.data, true);
	else
		unsetenv(name);
	if (list && !usable.size)
		log_notice("%s names nothing that can be read, and is ignored; correct or unset it",
			   name);
	buffer_free(&usable);
	free(list);
}

bool config_resolve(struct config *config, struct fault *fault)
{
	resolve_path(config, "key_file", &config->key_file);
	resolve_path(config, "token_file", &config->token_file);
	resolve_path(config, "ca_file", &config->ca_file);
	resolve_trust_variable(config, "SSL_CERT_FILE", "");
	resolve_trust_variable(config, "SSL_CERT_DIR", ":");
	return find_credentials(config, fault) && require_key(config, fault) &&
	       find_server(config, fault) &&
	       (!config->ca_file || check_ca_file(config->ca_file, fault));
}

const char *config_team_id(const struct config *config)
{
	return config->team_id ? config->team_id : config->credentials.saved.team_id;
}

static void free_pairs(struct pair *pairs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(pairs[i].key);
		free(pairs[i].value);
	}
	free(pairs);
}

void config_free(struct config *config)
{
	char *strings[] = {
		config->source,
		config->mountpoint,
		config->api_url,
		config->key_file,
		config->token_file,
		config->sandbox_url,
		config->domain,
		config->team_id,
		config->ca_file,
		config->api_url_origin,
		config->sandbox_url_origin,
	};

	for (size_t i = 0; i < COUNT_OF(strings); i++)
		free(strings[i]);
	free_pairs(config->local_files.items, config->local_files.count);
	free_pairs(config->filter.metadata.items, config->filter.metadata.count);
	for (size_t i = 0; i < config->filter.templates.count; i++)
		free(config->filter.templates.items[i]);
	free(config->filter.templates.items);
	credentials_free(&config->credentials);
}

bool filter_admits_metadata(const struct filter *filter, const cJSON *metadata)
{
	for (size_t i = 0; i < filter->metadata.count; i++) {
		const struct pair *pair = &filter->metadata.items[i];

		if (!json_has_string(metadata, pair->key, pair->value))
			return false;
	}
	return true;
}

bool filter_may_hide_rows(const struct filter *filter)
{
	return filter->templates.count || filter->metadata.count;
}

bool filter_names_template(const struct filter *filter, const char *name)
{
	for (size_t i = 0; name && i < filter->templates.count; i++)
		if (strcasecmp(text_last_name(filter->templates.items[i]), text_last_name(name)) ==
		    0)
			return true;
	return false;
}

void filter_print_templates(struct buffer *out, const struct filter *filter)
{
	for (size_t i = 0; i < filter->templates.count; i++)
		buffer_format(out, "%s%s", i ? "," : "", filter->templates.items[i]);
}
