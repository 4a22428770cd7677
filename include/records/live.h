/* Decides when a live file is fetched, and keeps it while it is fresh. What differs from file to
 * file is in kinds.h. cache/cache.h describes the last three functions. */
#pragma once
#include "records/fetch.h"

/* It must not move once initialised. */
struct live {
	struct fleet *fleet;
	struct gone *gone;
	struct lru lru;
	struct fetches fetches;
	struct content *empty_object;
};

/* @fleet and @gone must outlive @live. */
void live_init(struct live *live, struct fleet *fleet, struct gone *gone);
void live_destroy(struct live *live);

int live_demand(struct live *live, unsigned kind, const char *id, bool following,
		struct demand *demand, struct content **content);
nanos live_lifetime(const struct live *live, unsigned kind);
void live_prefetch(struct live *live, unsigned kind, const char *id, nanos now);
