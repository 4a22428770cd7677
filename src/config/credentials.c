#include "config/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"

static bool read_all(const char *path, struct buffer *data, struct fault *fault)
{
	/* Without O_NONBLOCK, opening a FIFO that has no writer would wait for ever. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	char chunk[4096];
	ssize_t size = -1;

	if (fd >= 0 && fcntl(fd, F_SETFL, 0) == 0)
		while (data->size <= KEYFILE_MAX_SIZE &&
		       (size = read(fd, chunk, sizeof(chunk))) > 0)
			buffer_add(data, chunk, (size_t)size);
	if (size < 0)
		fault_set(fault, errno, "cannot be read: %m; check the path and its permissions");
	else if (size > 0)
		fault_set(fault, EFBIG,
			  "is past the size limit of %zu MiB; name the file that holds the key",
			  KEYFILE_MAX_SIZE >> 20);
	if (fd >= 0)
		close(fd);
	return size == 0;
}

/* Fills in the empty @file from the source of @credentials. */
static bool read_source(const struct credentials *credentials, struct keyfile *file,
			struct fault *fault)
{
	enum keyfile_kind kind =
		credentials->kind == CREDENTIALS_TOKEN ? KEYFILE_TOKEN : KEYFILE_KEY;
	struct buffer data = { 0 };
	struct fault cause;

	buffer_add_string(&data, credentials->path ? "" : getenv("E2B_API_KEY"));
	bool ok = (!credentials->path || read_all(credentials->path, &data, &cause)) &&
		  keyfile_parse(file, kind, data.data, data.size, &cause);

	explicit_bzero(data.data, data.size);
	buffer_free(&data);
	return ok || fail(fault, cause.code, "%s %s", credentials->source, cause.message);
}

bool credentials_load(struct credentials *credentials, enum credentials_kind kind, const char *path,
		      struct fault *fault)
{
	static const char *const labels[] = {
		[CREDENTIALS_KEY_FILE] = "key_file",
		[CREDENTIALS_LOGIN] = "the e2b login",
		[CREDENTIALS_TOKEN] = "token_file",
	};

	credentials->kind = kind;
	credentials->path = path ? xstrdup(path) : NULL;
	credentials->source = path ? xformat("%s %s", labels[kind], path) : xstrdup("E2B_API_KEY");
	if (!read_source(credentials, &credentials->saved, fault))
		return false;
	credentials->secret = credentials->saved.secret;
	return true;
}

static bool same_text(const char *left, const char *right)
{
	return left && right ? strcmp(left, right) == 0 : left == right;
}

/* A key that was saved for another server must not be sent to this one. */
static bool check_same_server(const struct credentials *credentials,
			      const struct server_variables *new, struct fault *fault)
{
	const struct server_variables *old = &credentials->saved.server;

	return (same_text(old->api_url, new->api_url) && same_text(old->domain, new->domain) &&
		same_text(old->debug, new->debug)) ||
	       fail(fault, EACCES, "%s now names another server; mount again to use it",
		    credentials->source);
}

bool credentials_reload(struct credentials *credentials, struct fault *fault)
{
	struct keyfile file = { 0 };
	struct stat status;

	if (!credentials->path ||
	    (stat(credentials->path, &status) == 0 && !S_ISREG(status.st_mode)))
		return false;
	bool usable = read_source(credentials, &file, fault) &&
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

void credentials_free(struct credentials *credentials)
{
	keyfile_free(&credentials->saved);
	free(credentials->source);
	free(credentials->path);
}
