#include "fs/envd_reply.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"

/* A parsed value takes some fifty times the bytes that it can be written in. */
#define MOST_VALUES 500000
#define LARGEST_ERROR ((size_t)32 << 10)
#define URL_ADVICE "check sandbox_url, and that envd runs in the sandbox"

/* The first row that fits counts. A path can be anywhere in a message, so only its start and its
 * end are looked at. */
static const struct failure {
	long status;
	const char *start, *end; /* of the message of a JSON body; NULL for any reply */
	int code;
	bool transient;
	const char *explanation;
} failures[] = {
	{ 404, "file not found", "", ENOENT, false, "" },
	{ 404, "path ", "", ENOENT, false, "" },
	{ 400, "path is not a directory", "", ENOTDIR, false, "" },
	{ 400, "path ", "is a directory", ENOENT, false, "" },
	{ 400, "cyclic symlink", "", ELOOP, false, "" },
	{ 500, "error reading directory", "", EIO, true,
	  "a directory keeps changing as envd lists it; try again, or give the names" },
	{ 500, "marshal message", "", EILSEQ, false,
	  "envd cannot list a name or a link that is not UTF-8; open the other files by name" },
	{ 500, "", "not a directory", ENOENT, false, "" },
	{ 500, "", "too many levels of symbolic links", ELOOP, false, "" },
	{ 500, "", "file name too long", ENAMETOOLONG, false, "" },
	{ 500, NULL, NULL, EIO, false, "envd failed on a file; the sandbox's log has the reason" },
	{ 401, NULL, NULL, EACCES, false, "envd refuses the sandbox's token; check sandbox_url" },
	{ 403, NULL, NULL, EACCES, false,
	  "the sandbox proxy denies access; check the team's standing in the E2B dashboard" },
	{ 408, NULL, NULL, EIO, true, "the sandbox proxy gave up on the request; try again" },
	{ 429, NULL, NULL, EIO, true, "the sandbox has too many connections; try again" },
	{ 502, NULL, NULL, EIO, true, "the sandbox proxy cannot reach envd; " URL_ADVICE },
	{ 503, NULL, NULL, EIO, true, "the sandbox proxy is unavailable; try again" },
	{ 504, NULL, NULL, EIO, true, "the sandbox proxy timed out; try again" },
};

static bool describes(const struct failure *failure, long status, const char *said)
{
	if (failure->status != status || !failure->start)
		return failure->status == status;
	return said && text_starts_with(said, failure->start) &&
	       strlen(said) >= strlen(failure->end) &&
	       strcmp(said + strlen(said) - strlen(failure->end), failure->end) == 0;
}

static void classify_status(const struct http_response *response, struct envd_outcome *outcome)
{
	const struct buffer *text = &response->body;
	struct fault syntax;
	cJSON *body = json_parse(text->data, MIN(text->size, LARGEST_ERROR), &syntax);
	const struct failure *failure = failures, *end = failures + COUNT_OF(failures);

	while (failure < end &&
	       !describes(failure, response->status, json_get_string(body, "message")))
		failure++;
	cJSON_Delete(body);

	outcome->transient = failure < end && failure->transient;
	outcome->unreached = failure == end || !failure->start;
	if (failure == end)
		fault_set(&outcome->fault, EIO, "the reply is not envd's (HTTP %ld); " URL_ADVICE,
			  response->status);
	else
		fault_set(&outcome->fault, failure->code, "%s",
			  *failure->explanation ? failure->explanation : strerror(failure->code));
}

static bool too_large(struct fault *fault)
{
	return fail(fault, EFBIG,
		    "a directory, or a file that can only be read whole, is past the size limit of "
		    "%zu MiB; open the directory's files by name",
		    ENVD_LARGEST_REPLY >> 20);
}

struct envd_outcome envd_classify(const struct http_response *response)
{
	struct envd_outcome outcome = { .fault = response->fault,
					.transient = response->transient };
	long status = response->status;

	if (response->too_large)
		too_large(&outcome.fault);
	else if (response->fault.code)
		outcome.unreached = true;
	else if (status != 200 && status != 206 && status != 416)
		classify_status(response, &outcome);
	return outcome;
}

static bool malformed(struct fault *fault, const char *what)
{
	return fail(fault, EIO, "the reply is not %s; " URL_ADVICE, what);
}

static size_t most_values_in(const struct buffer *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->size; i++)
		count += text->data[i] == ',' || text->data[i] == '[' || text->data[i] == '{';
	return count;
}

static bool decode_entries(enum envd_call call, const struct http_response *response,
			   struct envd_result *result, struct fault *fault)
{
	if (most_values_in(&response->body) > MOST_VALUES)
		return too_large(fault);
	cJSON *body = json_parse(response->body.data, response->body.size, fault);

	if (response->status == 200)
		result->listing = call == ENVD_LIST ? envd_listing_of_directory(body)
						    : envd_listing_of_stat(body);
	cJSON_Delete(body);
	return result->listing || malformed(fault, "a description of files");
}

/* Reads the number after @prefix, and moves *@text past both. */
static bool take_number(const char **text, const char *prefix, uint64_t *number)
{
	char *end;

	if (!text_starts_with(*text, prefix) || !isdigit((unsigned char)(*text)[strlen(prefix)]))
		return false;
	*number = strtoull(*text + strlen(prefix), &end, 10);
	*text = end;
	return *number <= ENVD_LARGEST_FILE;
}

/* Whether the reply has exactly the bytes that were asked for, as far as the file reaches. */
static bool check_range(const struct envd_query *query, const struct http_response *response,
			const char *range, uint64_t *total)
{
	uint64_t first, last;

	if (response->status == 416)
		return take_number(&range, "bytes */", total) && *total <= query->offset;
	return take_number(&range, "bytes ", &first) && take_number(&range, "-", &last) &&
	       take_number(&range, "/", total) && first == query->offset && last >= first &&
	       last + 1 == MIN(first + query->size, *total) &&
	       last + 1 - first == response->body.size;
}

static bool check_bytes(const struct envd_query *query, const struct http_response *response,
			struct envd_result *result)
{
	char *encoding = http_header(response, "Content-Encoding");
	char *range = http_header(response, "Content-Range");
	bool encoded = encoding && strcmp(encoding, "identity") != 0, right;

	result->total = response->body.size;
	result->ranged = response->status != 200;
	/* Without gzip, envd sends only as much of a kernel's file as its size says. */
	if (query->call == ENVD_READ_WHOLE)
		right = !result->ranged && (encoded || !envd_is_kernel_file(query->path));
	else
		right = !encoded &&
			(!result->ranged ||
			 (range && check_range(query, response, range, &result->total)));
	free(encoding);
	free(range);
	return right;
}

bool envd_decode(const struct envd_query *query, struct http_response *response,
		 struct envd_result *result, struct fault *fault)
{
	*result = (struct envd_result){ 0 };
	if (query->call == ENVD_STAT || query->call == ENVD_LIST)
		return decode_entries(query->call, response, result, fault);
	if (!check_bytes(query, response, result))
		return malformed(fault, "the part of the file that was asked for");
	char *date = http_header(response, "Last-Modified");

	if (response->status == 416)
		buffer_cut(&response->body, 0);
	result->offset = result->ranged ? query->offset : 0;
	result->date = date ? hash_string(date) : 0;
	result->content = content_new(&response->body);
	free(date);
	return true;
}

void envd_result_free(struct envd_result *result)
{
	envd_listing_unref(result->listing);
	content_unref(result->content);
	*result = (struct envd_result){ 0 };
}

bool envd_is_kernel_file(const char *path)
{
	return text_starts_with(path, "/proc/") || text_starts_with(path, "/sys/");
}
