/* Turns the difference between two versions of a sandbox into lines of the events file. Each
 * function appends to @out. */
#pragma once
#include <stdbool.h>
#include <time.h>

#include "base/content.h"
#include "fleet/sandbox.h"

/* Says what happened between two versions, if anything did. One of them may be NULL; if that is
 * @after, @may_exist tells whether the sandbox may still exist. */
void events_describe(struct buffer *out, struct timespec time, const struct sandbox *before,
		     const struct sandbox *after, bool may_exist);
void events_describe_gap(struct buffer *out, struct timespec time);

/* Adds @lines to the events @file. A file that has lost its oldest lines begins with a gap. */
void events_append(struct content *file, const struct buffer *lines);
