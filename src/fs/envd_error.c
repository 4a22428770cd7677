#include "fs/envd_error.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "fs/response.h"

#define LARGEST_ERROR ((size_t)32 << 10)

struct known_error {
	long status;
	const char *pattern; /* for "CALL CODE: MESSAGE"; NULL for any reply with that status */
	int code;
	enum retry_kind retry;
	const char *explanation; /* NULL for the errno's own */
};

/* In both tables the first row that fits counts. Compatible servers word their messages
 * differently, so a message is looked at only where the status and the code leave the
 * cause open. */
static const struct known_error envd_errors[] = {
	{ 404, "rpc not_found: *", .code = ENOENT },
	{ 404, "read *", .code = ENOENT },
	{ 400, "rpc invalid_argument: *", .code = ENOTDIR },
	{ 400, "rpc failed_precondition: *", .code = ELOOP },
	{ 412, "rpc failed_precondition: *", .code = ELOOP },
	{ 400, "read 400: *", .code = ENOENT }, /* it has become a directory */
	{ 500, "*internal: error reading directory*", EIO, RETRY_QUICKLY,
	  "envd cannot list a directory while one in it vanishes or is unreadable; try again, or "
	  "give the names" },
	{ 500, "rpc internal: marshal message*", EILSEQ, RETRY_NEVER,
	  "envd cannot list a name or a link that is not UTF-8; open the other files by name" },
	{ 500, "read 500: *no such file or directory", .code = ENOENT },
	{ 500, "*not a directory", .code = ENOENT },
	{ 500, "*too many levels of symbolic links", .code = ELOOP },
	{ 500, "*file name too long", .code = ENAMETOOLONG },
	{ 401, "*: envd not initialized", EIO, RETRY_PATIENTLY,
	  "envd is being upgraded; try again" },
	{ 0 },
};

/* These may have come from the proxy, so they do not show that the sandbox runs. */
static const struct known_error other_errors[] = {
	{ 400, NULL, EIO, RETRY_NEVER,
	  "the sandbox proxy does not know the host; check sandbox_url" },
	{ 401, NULL, EACCES, RETRY_NEVER, "envd refuses the sandbox's token; check sandbox_url" },
	{ 403, NULL, EACCES, RETRY_NEVER,
	  "the sandbox proxy denies access; check the team's standing in the E2B dashboard" },
	{ 408, NULL, EIO, RETRY_PATIENTLY, "the sandbox proxy gave up on the request; try again" },
	{ 409, NULL, EBUSY, RETRY_PATIENTLY, "the sandbox is still changing state; try again" },
	{ 429, NULL, EAGAIN, RETRY_PATIENTLY,
	  "this address has sent too many requests, or the team has too many sandboxes (HTTP 429); "
	  "try again" },
	{ 500, NULL, EIO, RETRY_NEVER, "envd failed on a file; the sandbox's log has the reason" },
	{ 502, "*: The sandbox was not found", EIO, RETRY_PATIENTLY,
	  "the sandbox proxy does not find the running sandbox, as happens while it takes a "
	  "snapshot; try again or raise timeout, and check sandbox_url if it lasts" },
	{ 502, NULL, EIO, RETRY_PATIENTLY,
	  "the sandbox proxy cannot reach envd; " ENVD_URL_ADVICE },
	{ 503, NULL, EIO, RETRY_PATIENTLY,
	  "the sandbox proxy is unavailable; try again, or raise timeout" },
	{ 504, NULL, EIO, RETRY_PATIENTLY, "the sandbox proxy timed out; try again" },
	{ 0 },
};

/* Returns the text that the patterns are for, which the caller frees; or NULL without a @body. */
static char *summarise(const cJSON *body, bool is_read)
{
	const cJSON *code = json_get(body, "code");
	const char *message = json_get_string(body, "message");
	const char *code_text = code && code->valuestring ? code->valuestring : "";

	if (!body)
		return NULL;
	return xformat("%s %s: %s", is_read ? "read" : "rpc", code_text, message ? message : "");
}

static const struct known_error *find_in(const struct known_error *table, long status,
					 const char *summary)
{
	for (const struct known_error *row = table; row->status; row++) {
		if (row->status != status)
			continue;
		if (!row->pattern || (summary && fnmatch(row->pattern, summary, 0) == 0))
			return row;
	}
	return NULL;
}

static struct envd_outcome outcome_of_row(const struct known_error *row, bool unreached)
{
	struct envd_outcome outcome = { .retry = row->retry, .unreached = unreached };
	const char *explanation = row->explanation ? row->explanation : strerror(row->code);

	fault_set(&outcome.fault, row->code, "%s", explanation);
	return outcome;
}

/* Returns the proxy's limit of connections to a sandbox, or 0 if @body names none. */
static unsigned connection_limit_in(const cJSON *body)
{
	const cJSON *member = json_get(body, "connectionLimit");

	if (!member || !member->valuestring)
		return 0;
	long limit = strtol(member->valuestring, NULL, 10);

	limit = MIN(limit, INT_MAX);
	return (unsigned)MAX(limit, 1);
}

static struct envd_outcome outcome_of_error(long status, const cJSON *body, const char *summary,
					    bool has_token)
{
	const struct known_error *from_envd = find_in(envd_errors, status, summary);
	const struct known_error *other = find_in(other_errors, status, summary);
	unsigned connection_limit = connection_limit_in(body);
	struct envd_outcome outcome = { 0 };

	if (from_envd)
		return outcome_of_row(from_envd, false);
	if (status == 429 && connection_limit) {
		outcome.retry = RETRY_IN_TURN;
		outcome.connection_limit = connection_limit;
		fault_set(&outcome.fault, EAGAIN,
			  "the sandbox has too many connections, as others hold all %u that it may "
			  "have; try again when it is less busy, or raise timeout",
			  connection_limit);
	} else if (status == 401 && !has_token) {
		fault_set(&outcome.fault, EACCES,
			  "envd wants a token, but the server gave no token (envdAccessToken) in "
			  "the sandbox's detail; fs/ needs a server that gives it there");
	} else if (other) {
		return outcome_of_row(other, true);
	} else {
		outcome.unreached = true;
		fault_set(&outcome.fault, EIO,
			  "the reply is not envd's (HTTP %ld); " ENVD_URL_ADVICE, status);
	}
	return outcome;
}

static struct envd_outcome outcome_of_failed_transfer(const struct http_response *response,
						      bool is_read)
{
	struct envd_outcome outcome = { .fault = response->fault };

	if (response->too_large) {
		envd_explain_too_large(is_read, &outcome.fault);
		return outcome;
	}
	outcome.unreached = true;
	outcome.retry = response->transient ? RETRY_PATIENTLY : RETRY_NEVER;
	return outcome;
}

struct envd_outcome envd_classify(const struct http_response *response, bool is_read,
				  bool has_token)
{
	long status = response->status;
	struct fault syntax;

	if (response->fault.code)
		return outcome_of_failed_transfer(response, is_read);
	if (status == 200 || status == 206 || status == 416)
		return (struct envd_outcome){ .retry = RETRY_NEVER };

	size_t size = MIN(response->body.size, LARGEST_ERROR);
	cJSON *body = json_parse(response->body.data, size, &syntax);
	char *summary = summarise(body, is_read);
	struct envd_outcome outcome = outcome_of_error(status, body, summary, has_token);

	free(summary);
	cJSON_Delete(body);
	return outcome;
}
