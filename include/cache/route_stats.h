/* Keeps count of how the fetches of one type of resource have gone. A glob over a thousand logs
 * should not wait for a silent route a thousand times, but one silent sandbox must not fail
 * another's log. So the route is blamed only once several different resources have failed in the
 * same way, while none has succeeded. */
#pragma once
#include "cache/resource.h"

#define FAILURES_THAT_BLAME_ROUTE 6
/* For this long, a missing route is not asked for again, and one resource's error stays in
 * status.json even though the others work. */
#define ROUTE_MEMORY (5 * SECOND)

/* Others may read the fields. The cache owns it. */
struct route_stats {
	const struct resource_type *type;
	struct activity activity;
	uint64_t failed_keys[FAILURES_THAT_BLAME_ROUTE]; /* their hashes */
	unsigned failures;
	int error;
	nanos failed, succeeded;
};

/* Lends the statistics of @type, which has a route. */
struct route_stats *route_stats_of(struct cache *cache, const struct resource_type *type);
/* Returns the errno that the route itself keeps failing with, or 0. */
int route_stats_error(const struct route_stats *stats, nanos now);
/* The route has given a good reply, so it is not to blame for any failure. */
void route_stats_note_answer(struct route_stats *stats, nanos now);
/* Counts and reports the outcome of the fetch of @resource, which is about to end. @fault is NULL
 * for a success. */
void route_stats_count(const struct resource *resource, const struct fault *fault, nanos now);
