/* Turns a sandbox's response into a checked result, or into a fault. No message quotes the sandbox,
 * which knows its own token and could have it logged. */
#pragma once
#include "base/content.h"
#include "fs/envd_listing.h"
#include "http/transfer.h"

#define ENVD_LARGEST_REPLY ((size_t)8 << 20)

enum envd_call {
	ENVD_STAT,
	ENVD_LIST,
	ENVD_READ_RANGE,
	ENVD_READ_WHOLE, /* to its end, whatever size the file claims to have */
};

struct envd_query {
	enum envd_call call;
	const char *path; /* absolute, or "" for the root */
	uint64_t offset;  /* these two are for ENVD_READ_RANGE */
	size_t size;
};

/* All zeroes is none. */
struct envd_result {
	struct envd_listing *listing; /* of ENVD_STAT and ENVD_LIST; the rest is of the reads */
	struct content *content;      /* has all of the range that lies within .total */
	uint64_t offset, total; /* where the content begins in the file, and the file's size */
	uint64_t date;		/* a hash of the file's mtime in seconds */
	bool ranged;		/* the reply said which part of the file it was */
};

/* What a response says of the sandbox and of the request. */
struct envd_outcome {
	struct fault fault; /* ENOENT only if envd itself says so. EFBIG: the reply is too large. */
	bool transient;	    /* the request is worth sending again */
	bool unreached;	    /* envd has not answered, so the sandbox may have paused or ended */
};

struct envd_outcome envd_classify(const struct http_response *response);
/* Reads a @response that envd_classify() has passed, and may take its body. After a success the
 * caller ends @result with envd_result_free(). */
bool envd_decode(const struct envd_query *query, struct http_response *response,
		 struct envd_result *result, struct fault *fault);
void envd_result_free(struct envd_result *result);

/* Whether the kernel makes up the file at @path as it is read, so that its size means nothing. */
bool envd_is_kernel_file(const char *path);
