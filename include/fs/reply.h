/* Turns a sandbox's response into a checked result, or into a fault. No message quotes the sandbox,
 * which knows its own token and could have it logged. */
#pragma once
#include "base/content.h"
#include "fs/listing.h"
#include "http/transfer.h"

#define LARGEST_LISTING ((size_t)128 << 20)
#define LARGEST_WHOLE_FILE ((size_t)8 << 20)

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

/* What a response says of the sandbox and of the request. */
struct envd_outcome {
	struct fault fault; /* ENOENT only if envd itself says so. EFBIG: the reply is too large. */
	bool transient;	    /* the request is worth sending again */
	bool unreached;	    /* envd has not answered, so the sandbox may have paused or ended */
};

struct envd_outcome envd_classify(const struct http_response *response, bool is_read);
/* Reads a @response that envd_classify() has passed, and may take its body. After a success the
 * caller ends @result with envd_result_free(). */
bool envd_decode(const struct envd_query *query, struct http_response *response,
		 struct envd_result *result, struct fault *fault);
/* Checks that the headers announce exactly the range of @query, as far as the file reaches. */
bool envd_check_range(const struct envd_query *query, const struct http_response *response,
		      struct stamp *stamp, struct fault *fault);
void envd_result_free(struct envd_result *result);

/* Whether @path is in /proc or /sys, where the kernel makes up each file as it is read. */
bool envd_is_kernel_path(const char *path);
