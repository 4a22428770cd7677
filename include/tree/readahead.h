/* A glob over live files asks for them one at a time: bash backwards, other shells and then grep
 * forwards. This notices a reader going through a directory's sandboxes, and fetches ahead of it.
 */
#pragma once
#include <limits.h>

#include "cache/live/live.h"
#include "tree/index.h"

/* All zeroes is ready for use. */
struct readahead {
	struct group listed; /* the directory of links that was opened last */
	struct sequence {
		char last_id[NAME_MAX + 1];
		nanos last_served;
		long direction;
		unsigned steps; /* in a row, from neighbour to neighbour */
	} sequences[LIVE_KINDS];
};

void readahead_note_listed(struct readahead *readahead, const struct group *group);
/* Call it each time that @demand is tried. @all is the index of sandboxes/. */
void readahead_note_read(struct readahead *readahead, struct live *live, struct index *all,
			 enum live_kind kind, const char *id, const struct demand *demand);
void readahead_destroy(struct readahead *readahead);
