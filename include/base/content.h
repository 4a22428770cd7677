/* A file's bytes, shared by counting references. Bytes may be appended but never change, so a
 * reader never sees half of an update.
 *
 * A log may grow without end, so offsets count from the start of a stream that is rotated like a
 * log file. Only the current file and the one before it are held. A new reader begins at .start,
 * and a reader that follows the stream reads straight across a rotation. */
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
	struct buffer held; /* from .base to the end of the stream */
	uint64_t digest;    /* the hash of the bytes that content_discard() freed */
};

/* Bytes that belong to someone else. */
struct span {
	const char *data;
	size_t size;
};

/* Takes over @text, leaving it empty. The caller owns the one reference. */
struct content *content_new(struct buffer *text);
struct content *content_ref(struct content *content);
/* NULL is fine. */
void content_unref(struct content *content);

/* Makes *@slot, which may be NULL, hold @text, and empties @text. If the bytes are the same, the
 * old content stays and so keeps its modification time. */
void content_replace(struct content **slot, struct buffer *text);
/* Appends whole @lines. It rotates first if they would take the current file past @limit bytes. */
void content_append(struct content *content, const struct buffer *lines, size_t limit);
/* Frees the bytes now, even if others still hold references. */
void content_discard(struct content *content);

/* Whether @content begins with the bytes that @discarded had, so that a reader can switch to it. */
bool content_continues(const struct content *content, const struct content *discarded);
uint64_t content_end(const struct content *content);
/* Lends the bytes from @offset on, until @content next changes. False if they are no longer
 * held. */
bool content_read(const struct content *content, uint64_t offset, struct span *span);
