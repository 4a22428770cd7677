/* The questions that envd can be asked, and their answers. A sandbox can send anything, so this
 * module checks that a successful response is the answer to its question. */
#pragma once
#include "base/content.h"
#include "fs/file_list.h"
#include "http/transfer.h"

#define LARGEST_LISTING ((size_t)128 << 20)
#define LARGEST_WHOLE_FILE ((size_t)8 << 20)
#define ENVD_URL_ADVICE "check sandbox_url, and that envd runs in the sandbox"

enum envd_call {
	ENVD_STAT,
	ENVD_LIST,
	ENVD_READ_RANGE,
	ENVD_READ_WHOLE, /* to its end, whatever size the file claims to have */
};

struct envd_query {
	enum envd_call call;
	const char *path;      /* absolute, or "" for the root */
	uint64_t offset, size; /* for ENVD_READ_RANGE */
};

#define STAT_OF(file) ((struct envd_query){ ENVD_STAT, .path = (file) })
#define LISTING_OF(directory) ((struct envd_query){ ENVD_LIST, .path = (directory) })

/* All that a read tells of the version that it came from. envd has no ETag. */
struct stamp {
	uint64_t size;
	time_t date; /* the mtime in seconds, or -1 */
};

/* All zeroes means that there is no such file. */
struct envd_result {
	struct file_list *list;	 /* of ENVD_STAT and ENVD_LIST; the rest is of the reads */
	struct content *content; /* has all of the range that lies within the file */
	uint64_t offset;	 /* where the content begins in the file */
	struct stamp stamp;
};

/* Reads a @response that envd_classify() has passed, and may take its body. After a success the
 * caller ends @result with envd_result_free(). */
bool envd_decode(const struct envd_query *query, struct http_response *response,
		 struct envd_result *result, struct fault *fault);
/* Checks that the headers announce exactly the range of @query, as far as the file reaches. */
bool envd_check_range(const struct envd_query *query, const struct http_response *response,
		      struct stamp *stamp, struct fault *fault);
void envd_result_free(struct envd_result *result);
/* Fills in @fault for a file, or else a directory, that is past its size limit. */
void envd_explain_too_large(bool is_read, struct fault *fault);

/* Whether @path is in /proc or /sys, where the kernel makes up each file as it is read. */
bool envd_is_kernel_path(const char *path);
