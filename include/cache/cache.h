/* The caching layer as a whole. It never blocks, and never reads the clock that ages count on: the
 * time comes in as an argument. */
#pragma once
#include "cache/fleet/fleet.h"
#include "cache/fleet/probes.h"
#include "cache/health.h"
#include "cache/live/live.h"

struct cache {
	struct health health;
	struct fleet fleet;
	struct probes probes;
	struct live live;
};

/* @config and @client must outlive the result. Nothing is fetched yet. */
struct cache *cache_new(const struct config *config, struct client *client);
/* NULL is fine. */
void cache_free(struct cache *cache);

/* Takes in replies and sends what is due. Returns when to call it again, even if nothing happens.
 */
nanos cache_run(struct cache *cache, nanos now);

/* Whether @id is in the listing as it stands. This fetches nothing. */
bool cache_has(const struct cache *cache, const char *id);
/* Returns 0, PENDING, ENOENT or the errno of an outage. Whatever that is, *@sandbox lends the last
 * version that we know until the next cache_run(), or is NULL. */
int cache_find(struct cache *cache, const char *id, struct demand *demand,
	       struct sandbox **sandbox);
/* The same, but an ID that the listing lacks is asked for, as it may be a moment old. */
int cache_discover(struct cache *cache, const char *id, struct demand *demand,
		   struct sandbox **sandbox);
