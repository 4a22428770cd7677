#include "config/resolve.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/text.h"
#include "config/server.h"

/* An empty variable counts as unset. */
static char *variable(const char *name)
{
	char *value = getenv(name);

	if (!value)
		return NULL;
	bool is_blank = value[strspn(value, " \t\r\n")] == '\0';

	return is_blank ? NULL : value;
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
	if (strcmp(here, "/") == 0)
		return xformat("/%s", path);
	return xformat("%s/%s", here, path);
}

static void note_local_file(struct config *config, const char *setting, const char *path)
{
	struct pair file = { .key = xstrdup(setting), .value = xstrdup(path) };

	VECTOR_PUSH(&config->local_files, file);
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

static bool find_server(struct config *config, struct fault *fault)
{
	const struct server_variables environment = {
		.api_url = variable("E2B_API_URL"),
		.domain = variable("E2B_DOMAIN"),
		.sandbox_url = variable("E2B_SANDBOX_URL"),
		.debug = variable("E2B_DEBUG"),
	};

	return server_choose(config, &config->credentials.saved.server, &environment, fault);
}

static bool check_ca_file(const char *path, struct fault *fault)
{
	struct stat status;

	if (!path)
		return true;
	if (access(path, R_OK) != 0 || stat(path, &status) != 0)
		return fail(
			fault, errno,
			"cannot read ca_file %s: %m; give the path of a PEM file of certificates",
			path);
	if (!S_ISREG(status.st_mode))
		return fail(fault, EINVAL,
			    "ca_file %s is not a file; give a PEM file of certificates", path);
	return true;
}

/* Returns the paths in @list that can be read, made absolute and joined by colons. The caller frees
 * the result. @name is the variable that the list came from. */
static char *keep_readable_paths(struct config *config, const char *name, const char *list,
				 const char *separators)
{
	char *copy = xstrdup(list);
	struct buffer readable = { 0 };

	/* strtok_r() skips an empty element, which must not stand for the working directory. */
	for (char *rest, *element = strtok_r(copy, separators, &rest); element;
	     element = strtok_r(NULL, separators, &rest)) {
		char *path = make_absolute(element);

		if (access(path, R_OK) == 0) {
			if (readable.size)
				buffer_add_char(&readable, ':');
			buffer_add_string(&readable, path);
			note_local_file(config, name, path);
		}
		free(path);
	}
	free(copy);
	return buffer_take(&readable);
}

/* Makes the paths in one of OpenSSL's variables absolute, because the HTTP layer reads it after the
 * daemon has left this directory. As in OpenSSL, a path that cannot be read is skipped. */
static void resolve_trust_variable(struct config *config, const char *name, const char *separators)
{
	const char *list = variable(name);

	if (config->ca_file || !list) {
		unsetenv(name);
		return;
	}
	char *readable = keep_readable_paths(config, name, list, separators);

	if (*readable) {
		setenv(name, readable, true);
	} else {
		unsetenv(name);
		log_notice("%s names nothing that can be read, and is ignored; correct or unset it",
			   name);
	}
	free(readable);
}

bool config_resolve(struct config *config, struct fault *fault)
{
	resolve_path(config, "key_file", &config->key_file);
	resolve_path(config, "token_file", &config->token_file);
	resolve_path(config, "ca_file", &config->ca_file);
	resolve_trust_variable(config, "SSL_CERT_FILE", "");
	resolve_trust_variable(config, "SSL_CERT_DIR", ":");

	if (!find_credentials(config, fault) || !require_key(config, fault))
		return false;
	return find_server(config, fault) && check_ca_file(config->ca_file, fault);
}
