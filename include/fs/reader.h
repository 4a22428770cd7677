/* A reader is one open file. fs/version.h knows which version it has open, and this module gets the
 * bytes of that version in the cheapest of three ways:
 *
 * - The bytes in the version's piece are at hand.
 * - A reader that goes on in order gets a stream, if the memory budget has room for one.
 * - Any other read fetches the block around its offset.
 *
 * The remote must have been entered before each call that has a demand. All such calls return 0,
 * PENDING or an errno. */
#pragma once
#include "fs/follower.h"

struct reader {
	struct version version;

	/* The rest is the module's own. */
	uint64_t run_start;	 /* where the latest reads without a gap between them began */
	unsigned blocks_awaited; /* how often it has had to wait for a block */
	bool has_had_whole_file; /* in one block, which is not fetched a second time */
	bool cannot_stream;	 /* the server sends the whole file for any range */
	nanos stream_valid_from; /* the version's .valid_from when the stream was started */
};

struct read_call {
	uint64_t offset;
	size_t size;
	bool for_page_cache;  /* the kernel has chosen the offset and size, and not the process */
	bool may_start_again; /* a read at offset 0 may take up a shorter file */
};

/* Returns a reader for the file at @path, which @entry describes. The caller opens it, and ends it
 * with reader_free(). */
struct reader *reader_new(struct remote *remote, const char *path, const struct dated_info *entry);
/* NULL is fine. */
void reader_free(struct reader *reader);

/* These are version_open() and recheck_version(). Use them in place of those, as they also look
 * after the reader's stream. */
int reader_open(struct reader *reader, struct demand *demand);
int reader_refresh(struct reader *reader, nanos after, struct demand *demand);
/* Lends the bytes that @call asks for, or fewer at the end of the file, until the next
 * operation. */
int reader_read(struct reader *reader, const struct read_call *call, struct demand *demand,
		struct span *bytes);
/* Call it after each attempt of a read, even if the remote could not be entered. It keeps the
 * reader's stream from being ended as idle. */
void reader_keep_alive(struct reader *reader, struct demand *demand);
