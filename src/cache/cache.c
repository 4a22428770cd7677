#include "cache/cache.h"

#include <errno.h>
#include <stdlib.h>

struct cache *cache_new(const struct config *config, struct client *client)
{
	struct cache *cache = xzalloc(sizeof(*cache));

	fleet_init(&cache->fleet, config, client, &cache->health);
	cache->probes.fleet = &cache->fleet;
	live_init(&cache->live, &cache->fleet);
	return cache;
}

void cache_free(struct cache *cache)
{
	if (!cache)
		return;
	live_destroy(&cache->live);
	probes_destroy(&cache->probes);
	fleet_destroy(&cache->fleet);
	free(cache);
}

/* A 429 that a retry outlasts fails nothing, but it is why the data is old meanwhile. */
static void watch_rate_limit(struct cache *cache)
{
	struct fault fault;

	if (!client_throttle(cache->fleet.client)->refusals) {
		health_clear(&cache->health, ACTIVITY_RATE_LIMIT);
	} else if (!cache->health.faults[ACTIVITY_RATE_LIMIT].code) {
		reply_rate_limited(&fault);
		health_report(&cache->health, ACTIVITY_RATE_LIMIT, &fault);
	}
}

nanos cache_run(struct cache *cache, nanos now)
{
	struct fleet *fleet = &cache->fleet;

	/* Before the replies, so that those who wait for one get it before it can be dropped. */
	lru_trim(&cache->live.lru);
	client_run(fleet->client, now);
	watch_rate_limit(cache);
	if (!fleet->refresh && !fleet->sweep && !probes_are_busy(&cache->probes))
		store_forget_tombstones(&fleet->store);
	return fleet_run(fleet, now);
}

bool cache_has(const struct cache *cache, const char *id)
{
	return listing_find(cache->fleet.store.shown, id) != NULL;
}

int cache_find(struct cache *cache, const char *id, struct demand *demand, struct sandbox **sandbox)
{
	int answer = fleet_demand(&cache->fleet, demand);

	*sandbox = listing_find(cache->fleet.store.shown, id);
	if (!*sandbox)
		return answer ? answer : ENOENT;
	/* Found by ID, it need not wait for a listing that is still on its way. */
	if (answer && demand->now - (*sandbox)->seen < cache->fleet.config->ttl) {
		demand->lease = SHORTEST_LEASE;
		return 0;
	}
	return answer;
}

int cache_discover(struct cache *cache, const char *id, struct demand *demand,
		   struct sandbox **sandbox)
{
	const struct freshness *freshness = &cache->fleet.freshness;
	int answer = cache_find(cache, id, demand, sandbox);

	if (!answer || demand->passive || !probes_would_ask(id))
		return answer;
	if (*sandbox && probes_have_answered(&cache->probes, id, demand)) {
		demand->lease = SHORTEST_LEASE;
		return 0;
	}
	if (*sandbox)
		return answer;
	/* An old listing cannot tell that a sandbox does not exist. */
	if (freshness->failures && demand->now - freshness->fetched >= cache->fleet.config->ttl)
		return answer == PENDING ? PENDING : freshness->error;

	int probed = probes_demand(&cache->probes, id, demand);

	return probed == NOT_ASKED ? answer : probed ? probed : ENOENT;
}
