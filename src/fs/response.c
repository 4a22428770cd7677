#include "fs/response.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "http/header.h"

#define LONGEST_RANGE 80

void envd_explain_too_large(bool is_read, struct fault *fault)
{
	if (is_read)
		fault_set(fault, EFBIG,
			  "a file that can only be read whole is past the size limit of %zu MiB; "
			  "copy it to an ordinary file in the sandbox",
			  LARGEST_WHOLE_FILE >> 20);
	else
		fault_set(fault, EFBIG,
			  "a directory is past the size limit of %d entries or %zu MiB; open its "
			  "files by name",
			  MOST_ENTRIES, LARGEST_LISTING >> 20);
}

static bool fail_as_not_entries(struct fault *fault)
{
	return fail(fault, EIO, "the reply is not a description of files; " ENVD_URL_ADVICE);
}

static bool fail_as_not_range(struct fault *fault)
{
	return fail(fault, EIO,
		    "the reply is not the part of the file that was asked for; " ENVD_URL_ADVICE);
}

static bool decode_entries(enum envd_call call, const struct http_response *response,
			   struct envd_result *result, struct fault *fault)
{
	int error;

	if (response->status != 200)
		return fail_as_not_entries(fault);
	if (call == ENVD_LIST)
		error = file_list_of_directory(&response->body, &result->list);
	else
		error = file_list_of_stat(&response->body, &result->list);

	if (error == EFBIG) {
		envd_explain_too_large(false, fault);
		return false;
	}
	if (error == ENOMEM) {
		fault_set_no_memory(fault, "the sandbox");
		return false;
	}
	if (error)
		return fail_as_not_entries(fault);
	return true;
}

static bool is_encoded(const struct http_response *response)
{
	char *encoding = http_header(response, "Content-Encoding");
	bool encoded = encoding && strcmp(encoding, "identity") != 0;

	free(encoding);
	return encoded;
}

/* Returns the size of the whole file as a Content-Range gives it, or 0. */
static uint64_t total_in(const char *range)
{
	const char *slash = strchr(range, '/');

	return slash ? strtoull(slash + 1, NULL, 10) : 0;
}

/* Once the file's @total size is known, only one status and one Content-Range are right. */
static bool is_range_of(const struct envd_query *query, long status, const char *range,
			uint64_t total)
{
	char expected[LONGEST_RANGE];

	if (total > LARGEST_FILE)
		return false;
	if (total <= query->offset) {
		snprintf(expected, sizeof(expected), "bytes */%" PRIu64, total);
		return status == 416 && strcmp(range, expected) == 0;
	}
	uint64_t last = MIN(query->offset + query->size, total) - 1;

	snprintf(expected, sizeof(expected), "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
		 query->offset, last, total);
	return status == 206 && strcmp(range, expected) == 0;
}

bool envd_check_range(const struct envd_query *query, const struct http_response *response,
		      struct stamp *stamp, struct fault *fault)
{
	char *range = http_header(response, "Content-Range");

	if (!range)
		return fail_as_not_range(fault);
	stamp->size = total_in(range);
	stamp->date = http_header_date(response, "Last-Modified");
	bool is_right = is_range_of(query, response->status, range, stamp->size);

	free(range);
	if (!is_right || is_encoded(response))
		return fail_as_not_range(fault);
	return true;
}

static bool is_whole_file(const struct envd_query *query, const struct http_response *response)
{
	if (response->status != 200)
		return false;
	if (query->call == ENVD_READ_RANGE)
		return !is_encoded(response);
	/* Without gzip, envd sends only as much of a kernel's file as its size says. */
	return is_encoded(response) || !envd_is_kernel_path(query->path);
}

static bool decode_whole_file(const struct envd_query *query, struct http_response *response,
			      struct envd_result *result, struct fault *fault)
{
	if (!is_whole_file(query, response))
		return fail_as_not_range(fault);
	result->stamp.size = response->body.size;
	result->stamp.date = http_header_date(response, "Last-Modified");
	result->content = content_new(&response->body);
	return true;
}

static bool decode_range(const struct envd_query *query, struct http_response *response,
			 struct envd_result *result, struct fault *fault)
{
	bool is_past_the_end = response->status == 416;

	if (!envd_check_range(query, response, &result->stamp, fault))
		return false;
	if (is_past_the_end)
		buffer_cut(&response->body, 0);
	else if (response->body.size != MIN(query->size, result->stamp.size - query->offset))
		return fail_as_not_range(fault);
	result->offset = query->offset;
	result->content = content_new(&response->body);
	return true;
}

bool envd_decode(const struct envd_query *query, struct http_response *response,
		 struct envd_result *result, struct fault *fault)
{
	*result = (struct envd_result){ 0 };
	if (query->call == ENVD_STAT || query->call == ENVD_LIST)
		return decode_entries(query->call, response, result, fault);
	/* An empty file, and any file on an old envd, comes whole even if a range was asked for. */
	if (query->call == ENVD_READ_WHOLE || response->status == 200)
		return decode_whole_file(query, response, result, fault);
	return decode_range(query, response, result, fault);
}

void envd_result_free(struct envd_result *result)
{
	file_list_unref(result->list);
	content_unref(result->content);
	*result = (struct envd_result){ 0 };
}

bool envd_is_kernel_path(const char *path)
{
	return text_path_is_within(path, "/proc") || text_path_is_within(path, "/sys");
}
