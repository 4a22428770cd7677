/* Any number of files can be open and then left alone, so the open files of all sandboxes share one
 * memory budget. It covers two kinds of memory:
 *
 * - A buffer holds bytes that can be fetched again. It is taken away when others need the room,
 *   the least recently used first. Its file is then read as if it had never had that buffer.
 * - A reservation cannot be taken away, so an open fails if there is no room for it. Each open file
 *   has a small one for its record, and a file that cannot be fetched again has one for its bytes.
 *
 * This module only keeps the accounts. The owners allocate and free the memory. */
#pragma once
#include <stdbool.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/fault.h"

/* The entry of one buffer in the accounts. It must not move while it is added. */
struct holding {
	/* The owner sets these before it adds the holding. */
	size_t size;
	/* Frees the buffer, and calls open_memory_remove(). @reason is for the log. */
	void (*give_up)(void *owner, const char *reason);
	void *owner;
	/* For a stream's buffer, this points to the number of streams that its sandbox has. For any
	 * other it is NULL. */
	const unsigned *sandbox_streams;

	/* The rest is the module's own. */
	TAILQ_ENTRY(holding) link;
	nanos used;
};

enum reservation {
	RESERVED_FOR_RECORD,
	RESERVED_FOR_BYTES,
};

/* It must not move once initialised. */
struct open_memory {
	/* Readers join the parts of a read here. One is enough, as a result is only on loan until
	 * the next operation. */
	struct buffer joined;

	/* The rest is the module's own. */
	TAILQ_HEAD(holdings, holding) streams, pieces; /* the least recently used come first */
	size_t held;				       /* by the buffers in those two lists */
	size_t reserved[RESERVED_FOR_BYTES + 1];
};

void open_memory_init(struct open_memory *memory);
/* Every holding and reservation must have ended. */
void open_memory_destroy(struct open_memory *memory);
/* Ends the streams that nobody is reading, which frees their connections. Returns when to call it
 * again. */
nanos open_memory_end_idle_streams(struct open_memory *memory, nanos now);

/* Tries to make room for one more stream with a buffer of @size, in the sandbox whose streams are
 * counted by @sandbox_streams. It takes no buffer away from a reader who is using it, unless that
 * reader's sandbox has more than its share of the streams. */
bool open_memory_admit_stream(struct open_memory *memory, size_t size,
			      const unsigned *sandbox_streams, nanos now);
/* Adds a buffer that exists already, and takes others away if the budget demands it. */
void open_memory_add(struct open_memory *memory, struct holding *holding, nanos now);
void open_memory_remove(struct open_memory *memory, struct holding *holding);
/* Says that the buffer is in use. Returns by when a reader who is still waiting must say so again,
 * or the buffer will count as idle. */
nanos open_memory_touch(struct open_memory *memory, struct holding *holding, nanos now);

/* Returns false, with ENOMEM in @fault, if the budget has no room for @size more bytes. */
bool open_memory_reserve(struct open_memory *memory, enum reservation purpose, size_t size,
			 struct fault *fault);
void open_memory_unreserve(struct open_memory *memory, enum reservation purpose, size_t size);
