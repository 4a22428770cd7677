#include "config/credentials.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/log.h"
#include "config/source.h"

/* Fills in the empty @file from @data, and wipes and frees @data. If reading @data has failed,
 * @cause says why; otherwise its code is 0. */
static bool parse(const struct credentials *credentials, struct buffer *data, struct fault *cause,
		  struct keyfile *file, struct fault *fault)
{
	bool is_token = credentials->kind == CREDENTIALS_TOKEN;

	if (!cause->code)
		keyfile_parse(file, is_token ? KEYFILE_TOKEN : KEYFILE_KEY, data->data, data->size,
			      cause);
	explicit_bzero(data->data, data->size);
	buffer_free(data);
	if (cause->code)
		return fail(fault, cause->code, "%s %s", credentials->source, cause->message);
	return true;
}

bool credentials_load(struct credentials *credentials, enum credentials_kind kind, const char *path,
		      nanos timeout, struct fault *fault)
{
	static const char *const labels[] = {
		[CREDENTIALS_KEY_FILE] = "key_file",
		[CREDENTIALS_LOGIN] = "the e2b login",
		[CREDENTIALS_TOKEN] = "token_file",
	};
	struct buffer data = { 0 };
	struct fault cause = { 0 };

	credentials->kind = kind;
	credentials->timeout = timeout;
	if (path) {
		credentials->path = xstrdup(path);
		credentials->source = xformat("%s %s", labels[kind], path);
		/* Any other pipe has its writer already, which may be asking for a passphrase. */
		source_read(path, source_is_named_pipe(path) ? timeout : FOREVER, &data, &cause);
	} else {
		credentials->source = xstrdup("E2B_API_KEY");
		buffer_add_string(&data, getenv("E2B_API_KEY"));
	}
	if (!parse(credentials, &data, &cause, &credentials->saved, fault))
		return false;
	credentials->secret = credentials->saved.secret;
	return true;
}

static bool same_text(const char *left, const char *right)
{
	if (!left || !right)
		return left == right;
	return strcmp(left, right) == 0;
}

/* A key that was saved for another server must not be sent to this one. */
static bool check_same_server(const struct credentials *credentials,
			      const struct server_variables *new, struct fault *fault)
{
	const struct server_variables *old = &credentials->saved.server;

	if (same_text(old->api_url, new->api_url) && same_text(old->domain, new->domain) &&
	    same_text(old->debug, new->debug))
		return true;
	return fail(fault, EACCES, "%s now names another server; mount again to use it",
		    credentials->source);
}

/* Takes up the secret in @data if it is a new one. The arguments are as for parse(). */
static bool replace_secret(struct credentials *credentials, struct buffer *data,
			   struct fault *cause, struct fault *fault)
{
	struct keyfile file = { 0 };
	bool usable = parse(credentials, data, cause, &file, fault) &&
		      check_same_server(credentials, &file.server, fault);

	if (!usable || same_text(file.secret, credentials->secret)) {
		keyfile_free(&file);
		return false;
	}
	keyfile_free(&credentials->saved);
	credentials->saved = file;
	credentials->secret = file.secret;
	return true;
}

static bool reload_file(struct credentials *credentials, struct fault *fault)
{
	struct buffer data = { 0 };
	struct fault cause = { 0 };
	struct stat status;

	/* A terminal or a command's output can be read only once. */
	if (stat(credentials->path, &status) == 0 && !S_ISREG(status.st_mode))
		return false;
	source_read(credentials->path, 0, &data, &cause);
	return replace_secret(credentials, &data, &cause, fault);
}

/* Takes what the last job has read. Unless that is a new secret, it starts another job. */
static bool reload_pipe(struct credentials *credentials, struct fault *fault)
{
	struct buffer data = { 0 };
	struct fault cause = { 0 };

	if (credentials->job) {
		if (!source_job_finish(credentials->job, &data, &cause))
			return false;
		credentials->job = NULL;
		if (replace_secret(credentials, &data, &cause, fault))
			return true;
	}
	log_debug("reading %s in the background, as it is a named pipe", credentials->source);
	credentials->job = source_job_start(credentials->path, credentials->timeout, &cause);
	if (!credentials->job)
		fault_set(fault, cause.code, "%s %s", credentials->source, cause.message);
	return false;
}

bool credentials_reload(struct credentials *credentials, struct fault *fault)
{
	if (!credentials->path)
		return false;
	if (source_is_named_pipe(credentials->path))
		return reload_pipe(credentials, fault);
	return reload_file(credentials, fault);
}

void credentials_free(struct credentials *credentials)
{
	source_job_abandon(credentials->job);
	keyfile_free(&credentials->saved);
	free(credentials->source);
	free(credentials->path);
}
