/* Fetches the live files when they are read, and keeps them while they are fresh. What differs from
 * file to file is in kinds.h. The functions are described at the front, in cache/cache.h. */
#pragma once
#include <sys/queue.h>

#include "cache/fleet/fleet.h"
#include "cache/lru.h"

/* It must not move once initialised. */
struct live {
	struct fleet *fleet;
	struct lru lru;
	TAILQ_HEAD(, fetch) fetches;
	struct content *empty_object;
	struct streak {
		unsigned failures; /* in a row */
		int error;
		nanos latest;
	} streaks[MOST_LIVE_KINDS];
};

/* @fleet must outlive @live. */
void live_init(struct live *live, struct fleet *fleet);
void live_destroy(struct live *live);

int live_demand(struct live *live, unsigned kind, const char *id, bool following,
		struct demand *demand, struct content **content);
nanos live_lifetime(const struct live *live, unsigned kind);
void live_prefetch(struct live *live, unsigned kind, const char *id, nanos now);
