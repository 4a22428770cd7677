/* Turns the difference between two versions of a sandbox into lines of the events file. Each
 * function appends to @out. */
#pragma once
#include <stdbool.h>
#include <time.h>

#include "base/buffer.h"
#include "fleet/sandbox.h"

#define EVENTS_FILE_LIMIT ((size_t)2 << 20)

/* Says what happened between two versions, if anything did. One of them may be NULL; if that is
 * @after, @filtered tells whether the sandbox may still exist. */
void events_describe(struct buffer *out, struct timespec time, const struct sandbox *before,
		     const struct sandbox *after, bool filtered);
void events_describe_gap(struct buffer *out, struct timespec time);
