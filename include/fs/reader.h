/* A reader is one open file, and gives the bytes of one version of it. envd opens the path anew for
 * each request and has no ETag, so the reader has to find out what belongs together:
 *
 * - The first bytes decide which version is opened.
 * - A reader that goes on in order gets a stream. Any other gets the block around its offset.
 * - A block, and the end of a stream, are handed out only once a later Stat has found the version
 *   unchanged. So is anything else after ttl.
 * - A longer file is the same one if it still has its first bytes and the ones that were read last.
 *
 * The remote must have been entered before each call but the last. */
#pragma once
#include "fs/query.h"
#include "fs/stream.h"

enum reader_state {
	READER_OPENING,
	READER_CURRENT,
	READER_SHORTENED, /* a read at offset 0 takes up the new version */
	READER_REPLACED,
};

/* The owner sets the first three, and may set .checked, .heard and .due from the entry that gave
 * .version. The rest start as zeroes. Others may read the fields. */
struct reader {
	struct remote *remote;
	const char *path;
	struct file_info version;
	enum reader_state state;
	struct file_info seen; /* a shorter version, or a longer one that is being examined */

	struct found sighting; /* the times of .seen, while it is examined */
	nanos doubted;	       /* when first bytes came that do not fit the entry; or 0 */
	nanos since, checked;  /* the file was this version, or grew, between these times */
	nanos heard;	  /* when its latest entry came; only a later request is surely newer */
	nanos due;	  /* when it has to be looked at again */
	uint64_t longest; /* the size that it is known to have grown to */
	struct envd_result piece; /* the first bytes, or those that came with the last growth */
	struct sample first, last;
	uint64_t run_start;   /* where the reads that led up to .last without a gap began */
	unsigned seeks;	      /* the blocks that it has waited for */
	struct buffer joined; /* the latest read, if it came in several parts */
};

/* Settles .version, which may differ from the one that was set. */
int reader_open(struct reader *reader, struct demand *demand);
/* Brings .state and .version up to date, if ttl has passed or nothing has confirmed them since
 * @after. */
int reader_refresh(struct reader *reader, nanos after, struct demand *demand);
/* Brings .seen of a shortened file up to date. */
int reader_follow_shortened(struct reader *reader, struct demand *demand);
/* Lends @size bytes from @offset on, or fewer at the end of the file, until the next call. A
 * shortened file is taken up only if the caller @may_restart. */
int reader_read(struct reader *reader, uint64_t offset, size_t size, bool may_restart,
		struct demand *demand, struct span *bytes);
void reader_close(struct reader *reader);
