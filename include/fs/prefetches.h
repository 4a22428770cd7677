/* Fetches a path in a sandbox that nobody has asked for yet. That takes several steps: the detail,
 * the entry and perhaps the first bytes. No reader is there to ask again between them, so this
 * module does. */
#pragma once
#include "fs/guest.h"

/* All zeroes is none. */
struct prefetches {
	LIST_HEAD(, prefetch) all;
	size_t count;
};

/* Does nothing if there are too many already. @path is copied. */
void prefetches_add(struct prefetches *prefetches, struct guest *guest, const char *path,
		    bool bytes, nanos now);
/* Takes each prefetch as far as it can go now. */
void prefetches_run(struct prefetches *prefetches, nanos now);
void prefetches_destroy(struct prefetches *prefetches);
