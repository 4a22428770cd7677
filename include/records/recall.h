/* Finds out whether an ID is that of a sandbox which ended without our seeing it. The service has
 * no route for that. So this reads the sandbox's live files, which whoever asks is about to read
 * anyway: there must be no detail, and some history or log. */
#pragma once
#include "records/live.h"

/* All zeroes but .live is ready for use. */
struct recall {
	struct live *live;
	nanos paced_until; /* each ID moves this on; it may run a burst ahead of the present */
};

/* Returns 0 once @id is in live->gone; else PENDING, ENOENT or the errno of a failure. Past the
 * rate for unknown IDs the demand waits its turn, as nothing else could answer it truly. */
int recall_demand(struct recall *recall, const char *id, struct demand *demand);
