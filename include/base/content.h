/* A file's bytes, shared by counting references. A byte never changes once it is there.
 *
 * Content may grow without end, so its offsets are those of a stream, of which it holds the current
 * file and the one before. A new reader begins at .start; one that follows reads straight on. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/buffer.h"

struct content {
	unsigned refs;
	struct timespec modified;
	uint64_t start;	    /* where the current file begins */
	uint64_t base;	    /* where .held begins */
	struct buffer held; /* reaches to the stream's end */
	uint64_t digest;    /* of what was discarded */
};

/* Bytes on loan. */
struct span {
	const char *data;
	size_t size;
};

/* Takes over @text, leaving it empty. The caller owns the one reference. */
struct content *content_new(struct buffer *text);
struct content *content_ref(struct content *content);
/* NULL is fine. */
void content_unref(struct content *content);

/* Makes *@slot, which may be NULL, hold @text, and empties that. Equal content stays as it is, and
 * so keeps its time. */
void content_replace(struct content **slot, struct buffer *text);
/* Adds whole @lines, first starting a new file if they would take this one past @limit bytes. */
void content_append(struct content *content, const struct buffer *lines, size_t limit);
/* Frees the bytes now, whoever holds a reference. */
void content_discard(struct content *content);

/* Whether @content begins with all that @discarded had, so that a reader can go on there. */
bool content_continues(const struct content *content, const struct content *discarded);
uint64_t content_end(const struct content *content);
/* Lends all from @offset on, until @content next changes. False if that is no longer held. */
bool content_read(const struct content *content, uint64_t offset, struct span *span);
