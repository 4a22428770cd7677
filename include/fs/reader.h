/* A reader is one open file, and gives the bytes of one version of it. envd opens the path anew for
 * each request and has no ETag, so the reader has to find out what belongs together:
 *
 * - The first bytes decide which version is opened.
 * - A reader that goes on in order gets a stream. Any other gets the block around its offset.
 * - A block, and the end of a stream, are handed out only once a later Stat has found the version
 *   unchanged. So is anything else after ttl.
 * - A longer file is the same one if it still has its first bytes and the ones that were read last.
 *
 * The remote must have been entered before each call but reader_close(). */
#pragma once
#include "fs/query.h"
#include "fs/stream.h"

enum reader_state {
	READER_OPENING,
	READER_CURRENT,
	READER_TOUCHED,	  /* only its mtime differs, so it is unreadable until it is seen to grow */
	READER_SHORTENED, /* a read at offset 0 takes up the new version */
	READER_REPLACED,
};

/* The owner sets the first three, and may set the next three from the entry that gave .version. The
 * rest start as zeroes. Others may read the fields. */
struct reader {
	struct remote *remote;
	const char *path;
	struct file_info version;
	nanos confirmed;  /* at this time the file was still .version, or that with more appended */
	nanos recheck_at; /* from this time on, a call needs a new entry first */
	/* When the latest reply about the file arrived. Requests can overtake each other, so only
	 * one that is made after this is sure to see a later state. */
	nanos last_reply;

	enum reader_state state;
	struct file_info seen; /* the latest entry, which may be shorter or longer than .version */
	nanos growth_asked;    /* when a longer .seen was asked for; 0 once it has been examined */
	nanos mismatch_found;  /* when first bytes came that do not fit .version; or 0 */
	uint64_t longest;      /* the size that the file is known to have grown to */
	struct envd_result piece; /* the first bytes, or those that came with the last growth */
	nanos piece_asked; /* a block that was asked for earlier may be of an older version */
	struct sample first, last; /* of the bytes at offset 0, and of those read last */
	uint64_t run_start;	   /* where the reads that led up to .last without a gap began */
	unsigned seeks;		   /* the blocks that it has waited for */
	struct buffer joined;	   /* the latest read, if it came in several parts */
};

/* Fetches the first bytes and sets .version to theirs, which may differ from the one that was set.
 */
int reader_open(struct reader *reader, struct demand *demand);
/* Brings .state and .version up to date, if ttl has passed or nothing has confirmed them since
 * @after. */
int reader_refresh(struct reader *reader, nanos after, struct demand *demand);
/* Sets .seen, and .state by it, from an entry that was asked for at @after or later. */
int reader_recheck(struct reader *reader, nanos after, struct demand *demand);
/* Whether the path now has another file, as far as we can tell. */
bool reader_is_replaced(const struct reader *reader);
/* Lends @size bytes from @offset on, or fewer at the end of the file, until the next call. A
 * shortened file is taken up only if the caller @may_restart. */
int reader_read(struct reader *reader, uint64_t offset, size_t size, bool may_restart,
		struct demand *demand, struct span *bytes);
void reader_close(struct reader *reader);
