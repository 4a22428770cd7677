#include "fs/reply.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"

#define LARGEST_ERROR ((size_t)32 << 10)
#define LONGEST_RANGE 80
#define URL_ADVICE "check sandbox_url, and that envd runs in the sandbox"

/* The first row that fits counts. Compatible servers word their messages differently, so a message
 * is looked at only where the status and the code leave the cause open. */
static const struct failure {
	long status;
	const char *pattern; /* for "CALL CODE: MESSAGE" of envd's own errors; NULL for any reply */
	int error;
	bool transient;
	const char *explanation;
} failures[] = {
	{ 404, "rpc not_found: *", .error = ENOENT },
	{ 404, "read *", .error = ENOENT },
	{ 400, "rpc invalid_argument: *", .error = ENOTDIR },
	{ 400, "rpc failed_precondition: *", .error = ELOOP },
	{ 412, "rpc failed_precondition: *", .error = ELOOP },
	{ 400, "read 400: *", .error = ENOENT }, /* it has become a directory */
	{ 500, "*internal: error reading directory*", EIO, true,
	  "envd cannot list a directory while one in it vanishes or is unreadable; try again, or "
	  "give the names" },
	{ 500, "rpc internal: marshal message*", EILSEQ, false,
	  "envd cannot list a name or a link that is not UTF-8; open the other files by name" },
	{ 500, "read 500: *no such file or directory", .error = ENOENT },
	{ 500, "*not a directory", .error = ENOENT },
	{ 500, "*too many levels of symbolic links", .error = ELOOP },
	{ 500, "*file name too long", .error = ENAMETOOLONG },
	{ 401, "*: envd not initialized", EIO, true, "envd is being upgraded; try again" },
	{ 400, NULL, EIO, false, "the sandbox proxy does not know the host; check sandbox_url" },
	{ 401, NULL, EACCES, false, "envd refuses the sandbox's token; check sandbox_url" },
	{ 403, NULL, EACCES, false,
	  "the sandbox proxy denies access; check the team's standing in the E2B dashboard" },
	{ 408, NULL, EIO, true, "the sandbox proxy gave up on the request; try again" },
	{ 409, NULL, EBUSY, true, "the sandbox is still changing state; try again" },
	{ 429, NULL, EAGAIN, true,
	  "the sandbox has too many connections, or the team too many sandboxes; try again" },
	{ 500, NULL, EIO, false, "envd failed on a file; the sandbox's log has the reason" },
	{ 502, NULL, EIO, true, "the sandbox proxy cannot reach envd; " URL_ADVICE },
	{ 503, NULL, EIO, true, "the sandbox proxy is unavailable; try again" },
	{ 504, NULL, EIO, true, "the sandbox proxy timed out; try again" },
};

static const struct failure *find_failure(const struct http_response *response, bool is_read)
{
	struct fault syntax;
	cJSON *body =
		json_parse(response->body.data, MIN(response->body.size, LARGEST_ERROR), &syntax);
	const cJSON *code = json_get(body, "code");
	const char *message = json_get_string(body, "message");
	char *said =
		xformat("%s %s: %s", is_read ? "read" : "rpc",
			code && code->valuestring ? code->valuestring : "", message ? message : "");
	const struct failure *found = NULL;

	for (const struct failure *row = failures; !found && row < failures + COUNT_OF(failures);
	     row++)
		if (row->status == response->status &&
		    (!row->pattern || (body && fnmatch(row->pattern, said, 0) == 0)))
			found = row;
	free(said);
	cJSON_Delete(body);
	return found;
}

static bool too_large(bool is_read, struct fault *fault)
{
	if (is_read)
		return fail(fault, EFBIG,
			    "a file that can only be read whole is past the size limit of %zu MiB; "
			    "copy it to an ordinary file in the sandbox",
			    LARGEST_WHOLE_FILE >> 20);
	return fail(fault, EFBIG,
		    "a directory is past the size limit of %d entries or %zu MiB; open its files "
		    "by name",
		    MOST_ENTRIES, LARGEST_LISTING >> 20);
}

struct envd_outcome envd_classify(const struct http_response *response, bool is_read)
{
	struct envd_outcome outcome = { response->fault, response->transient,
					response->fault.code && !response->too_large };
	long status = response->status;

	if (response->too_large)
		too_large(is_read, &outcome.fault);
	if (outcome.fault.code || status == 200 || status == 206 || status == 416)
		return outcome;
	const struct failure *failure = find_failure(response, is_read);

	outcome.transient = failure && failure->transient;
	outcome.unreached = !failure || !failure->pattern;
	if (failure)
		fault_set(&outcome.fault, failure->error, "%s",
			  failure->explanation ? failure->explanation : strerror(failure->error));
	else
		fault_set(&outcome.fault, EIO, "the reply is not envd's (HTTP %ld); " URL_ADVICE,
			  status);
	return outcome;
}

static bool malformed(struct fault *fault, const char *what)
{
	return fail(fault, EIO, "the reply is not %s; " URL_ADVICE, what);
}

static bool decode_entries(enum envd_call call, const struct http_response *response,
			   struct envd_result *result, struct fault *fault)
{
	int error = response->status != 200 ? EIO
		    : call == ENVD_LIST	    ? file_list_of_directory(&response->body, &result->list)
					    : file_list_of_stat(&response->body, &result->list);

	if (error == EFBIG)
		return too_large(false, fault);
	return !error || malformed(fault, "a description of files");
}

static bool is_encoded(const struct http_response *response)
{
	char *encoding = http_header(response, "Content-Encoding");
	bool encoded = encoding && strcmp(encoding, "identity") != 0;

	free(encoding);
	return encoded;
}

/* Once the file's size is known, only one status and one Content-Range are right. */
static bool is_range_of(const struct envd_query *query, long status, const char *range,
			uint64_t *total)
{
	const char *slash = strchr(range, '/');
	char expected[LONGEST_RANGE];

	*total = slash ? strtoull(slash + 1, NULL, 10) : 0;
	bool past_end = *total <= query->offset;

	if (past_end)
		snprintf(expected, sizeof(expected), "bytes */%" PRIu64, *total);
	else
		snprintf(expected, sizeof(expected), "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
			 query->offset, MIN(query->offset + query->size, *total) - 1, *total);
	return *total <= LARGEST_FILE && status == (past_end ? 416 : 206) &&
	       strcmp(range, expected) == 0;
}

bool envd_check_range(const struct envd_query *query, const struct http_response *response,
		      struct stamp *stamp, struct fault *fault)
{
	char *range = http_header(response, "Content-Range");
	bool right = range && !is_encoded(response) &&
		     is_range_of(query, response->status, range, &stamp->size);

	free(range);
	stamp->date = http_header_date(response, "Last-Modified");
	return right || malformed(fault, "the part of the file that was asked for");
}

/* An empty file, and any file on an old envd, comes whole even if a range was asked for. */
static bool decode_bytes(const struct envd_query *query, struct http_response *response,
			 struct envd_result *result, struct fault *fault)
{
	struct buffer *body = &response->body;
	bool right;

	result->stamp = (struct stamp){ body->size, http_header_date(response, "Last-Modified") };
	if (query->call == ENVD_READ_WHOLE) {
		/* Without gzip, envd sends only as much of a kernel's file as its size says. */
		right = response->status == 200 &&
			(is_encoded(response) || !envd_is_kernel_path(query->path));
	} else if (response->status == 200) {
		right = !is_encoded(response);
	} else {
		result->offset = query->offset;
		if (response->status == 416)
			buffer_cut(body, 0);
		right = envd_check_range(query, response, &result->stamp, fault) &&
			(response->status == 416 ||
			 body->size == MIN(query->size, result->stamp.size - query->offset));
	}
	result->content = right ? content_new(body) : NULL;
	return right || malformed(fault, "the part of the file that was asked for");
}

bool envd_decode(const struct envd_query *query, struct http_response *response,
		 struct envd_result *result, struct fault *fault)
{
	*result = (struct envd_result){ 0 };
	if (query->call == ENVD_STAT || query->call == ENVD_LIST)
		return decode_entries(query->call, response, result, fault);
	return decode_bytes(query, response, result, fault);
}

void envd_result_free(struct envd_result *result)
{
	file_list_unref(result->list);
	content_unref(result->content);
	*result = (struct envd_result){ 0 };
}

bool envd_is_kernel_path(const char *path)
{
	return fnmatch("/proc", path, FNM_LEADING_DIR) == 0 ||
	       fnmatch("/sys", path, FNM_LEADING_DIR) == 0;
}
