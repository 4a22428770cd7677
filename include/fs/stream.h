/* A stream reads a large file in order, from one request. That request holds one descriptor in the
 * sandbox, so a rename cannot splice two files together. The bytes pass through a ring buffer, and
 * the transfer is paused while the reader is behind.
 *
 * Each request begins a little before the bytes that are needed, and must repeat the ones that we
 * already have. That holds for the first, and for each that replaces a broken connection.
 *
 * A stream can end at any time between two calls of its reader: when the remote's pool is emptied,
 * or when fs/open_memory.h takes its buffer. So the reader keeps no pointer to it, but finds it
 * anew for each call, and starts another if it is gone. */
#pragma once
#include "fs/sample.h"

struct stream {
	struct resource resource;
	struct stamp stamp; /* of the latest request */
	nanos answered;	    /* when that stamp came; 0 until the first has */
	nanos heard;	    /* when the latest bytes came */

	/* The rest is the module's own. */
	struct request *request;
	struct envd_query question;
	struct holding holding;
	char *path, *ring;
	int error;
	bool is_awaited; /* the reader is waiting for bytes */

	/* These are offsets in the file. */
	uint64_t start, end; /* the part that has been in the ring */
	uint64_t received;   /* how far the request has come; less than .end while it repeats */
	uint64_t needed;     /* where the reader is; nothing from there on may be overwritten */
	uint64_t size;	     /* where the stream ends */
};

/* Lends the stream that @owner has started, or gives NULL. */
struct stream *stream_find(struct remote *remote, const void *owner);
/* Replaces that stream by one from the end of @known up to @size. Gives NULL if the memory budget
 * has no room for it. */
struct stream *stream_start(struct remote *remote, const void *owner, const char *path,
			    const struct sample *known, uint64_t size, nanos now);
void stream_stop(struct remote *remote, const void *owner);
/* Keeps the stream of @owner, if there is one, from counting as idle while @demand lasts. */
void stream_keep_alive(struct remote *remote, const void *owner, struct demand *demand);

/* Whether @stream, which may be NULL, has the byte at @offset or will soon get to it. */
bool stream_covers(const struct stream *stream, uint64_t offset);
/* Waits for the bytes from @offset to @end, which are at most LARGEST_READ, and lends them or at
 * least their beginning. ESTALE means that the file no longer has the bytes that it had. An error
 * is final. */
int stream_read(struct stream *stream, uint64_t offset, uint64_t end, struct demand *demand,
		struct span *bytes);
