/* A file's bytes, shared by counting references. Bytes may be appended but never change, so a
 * reader never sees half of an update.
 *
 * A file that grows without end must lose its oldest bytes. So offsets count from the start of the
 * whole stream, which lets a reader that follows it read straight on. A new reader begins
 * at .base. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/buffer.h"

struct content {
	unsigned refs;
	struct timespec modified;
	uint64_t base;	    /* where .held begins */
	struct buffer held; /* from .base to the end of the stream */
	size_t preface;	    /* the size of the note at .base that replaces the dropped bytes */
	bool discarded;	    /* content_discard() has freed the bytes */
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
/* Drops a reference, and frees @content with the last. NULL is fine. */
void content_unref(struct content *content);

/* Makes *@slot, which may be NULL, hold @text, and empties @text. If the bytes are the same, the
 * old content stays and so keeps its modification time. */
void content_replace(struct content **slot, struct buffer *text);
void content_append(struct content *content, const struct buffer *text);
/* Drops the first @size bytes that are held. A new reader gets @preface in their place, which must
 * be no longer. */
void content_drop_front(struct content *content, size_t size, const struct buffer *preface);
/* Frees the bytes now, even if others still hold references. */
void content_discard(struct content *content);

/* Whether @content begins with the bytes that @discarded had, so that a reader can switch to it. */
bool content_continues(const struct content *content, const struct content *discarded);
uint64_t content_end(const struct content *content);
/* Lends the bytes from @offset on, until @content next changes. False if they are no longer
 * held. */
bool content_read(const struct content *content, uint64_t offset, struct span *span);
