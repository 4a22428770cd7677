/* Decides when a live file is fetched, and keeps it while it is fresh. What differs from file to
 * file is in kinds.h. The functions are described at the front, in cache/cache.h. */
#pragma once
#include <sys/queue.h>

#include "cache/fleet/fleet.h"
#include "cache/gone.h"
#include "cache/live/kinds.h"
#include "cache/live/streak.h"

/* It must not move once initialised. */
struct live {
	struct fleet *fleet;
	struct gone *gone;
	struct lru lru;
	TAILQ_HEAD(, fetch) fetches;
	struct streak streaks[LIVE_KIND_COUNT];
	struct history_filter history_filter;
	struct content *empty_object;
};

/* @fleet and @gone must outlive @live. */
void live_init(struct live *live, struct fleet *fleet, struct gone *gone);
void live_destroy(struct live *live);

int live_demand(struct live *live, unsigned kind, const char *id, bool following,
		struct demand *demand, struct content **content);
nanos live_lifetime(const struct live *live, unsigned kind);
void live_prefetch(struct live *live, unsigned kind, const char *id, nanos now);
