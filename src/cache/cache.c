#include "cache/cache.h"

#include <errno.h>

#include "base/log.h"
#include "cache/route_stats.h"

/* In the first round of a tail -f, this many resources are fetched on the guess that it follows
 * them too. */
#define MOST_GUESSES 64

void resource_fetch(struct resource *resource, nanos now)
{
	fetch_start(resource, FOR_READER, now);
}

static enum audience audience_under(const struct policy *policy, const struct resource *resource,
				    nanos now)
{
	if (freshness_has_fallback(resource->freshness, policy, now))
		return FOR_READER_WITH_FALLBACK;
	return FOR_READER;
}

static bool is_due(const struct resource *resource, const struct policy *policy,
		   const struct demand *demand)
{
	return !demand->passive && freshness_is_due(resource->freshness, policy, demand);
}

static void log_wait(const struct resource *resource, const struct demand *demand)
{
	const struct route *route = resource->type->route;
	bool has_data = freshness_fetched(resource->freshness) != LONG_AGO;

	if (route && !demand->repeated)
		log_debug("a reader waits for %s \"%s\", as %s", route->name, resource->item.key,
			  has_data ? "it is stale" : "it has yet to be fetched");
}

/* A passive demand is served only by what is fresh, and keeps no fetch going. */
static int answer_for(struct resource *resource, const struct policy *policy, struct demand *demand)
{
	nanos now = demand->now;

	if (demand->passive) {
		if (!freshness_is_fresh(resource->freshness, MAX(policy->ttl, MOMENT), now))
			return PENDING;
		return freshness_answer(resource->freshness, policy, demand);
	}

	int answer = freshness_answer(resource->freshness, policy, demand);

	pool_note_read(resource->pool, now);
	if (resource->fetch)
		fetch_note_reader(resource->fetch, audience_under(policy, resource, now), now);
	if (answer == PENDING)
		log_wait(resource, demand);
	return answer;
}

int resource_demand(struct resource *resource, const struct policy *policy, struct demand *demand)
{
	if (is_due(resource, policy, demand))
		fetch_start(resource, audience_under(policy, resource, demand->now), demand->now);
	return answer_for(resource, policy, demand);
}

nanos resource_lifetime(const struct pool *pool, const struct resource_type *type)
{
	if (type->lifetime)
		return type->lifetime;
	return MAX(pool->cache->config->ttl, MOMENT);
}

/* Only slow or lasting failures are worth predicting. Others cost a reader little. */
static int expected_error(struct cache *cache, const struct resource_type *type, nanos now)
{
	int error = route_stats_error(route_stats_of(cache, type), now);
	bool listing_timed_out = cache->timed_out && now - cache->timed_out < FAILURE_MEMORY;

	if (listing_timed_out)
		return ETIMEDOUT;
	return error == ETIMEDOUT || error == EOPNOTSUPP ? error : 0;
}

static struct policy policy_for(struct pool *pool, const struct resource_type *type, nanos now)
{
	struct cache *cache = pool->cache;

	return (struct policy){
		.ttl = resource_lifetime(pool, type),
		.max_stale = cache->config->max_stale,
		.held = throttle_is_closed(e2b_throttle(cache->api, type->route), now),
		.expected_error = expected_error(cache, type, now),
	};
}

bool resource_is_worth_fetching(struct pool *pool, const struct resource_type *type,
				const char *key, nanos now)
{
	const struct resource *resource = resource_find(pool, type, key);
	nanos lifetime = resource_lifetime(pool, type);
	struct policy nearly_stale = { .ttl = lifetime - lifetime / 8 };
	struct demand demand = demand_new(now, now);

	return !resource || freshness_is_due(resource->freshness, &nearly_stale, &demand);
}

static bool may_prefetch(struct pool *pool, const struct resource_type *type, const char *key,
			 nanos now)
{
	struct cache *cache = pool->cache;

	if (route_stats_error(route_stats_of(cache, type), now) || expected_error(cache, type, now))
		return false;
	if (throttle_is_scarce(e2b_throttle(cache->api, type->route), now))
		return false;
	return resource_is_worth_fetching(pool, type, key, now);
}

void resource_prefetch(struct pool *pool, const struct resource_type *type, const char *key,
		       nanos now)
{
	if (may_prefetch(pool, type, key, now))
		fetch_start(resource_use(pool, type, key), FOR_NOBODY_YET, now);
}

static bool is_any_followed(const struct pool *pool, const struct resource_type *type, nanos since)
{
	const struct lru_item *item;

	TAILQ_FOREACH (item, &pool->lru.by_use, link)
		if (item->kind == type && item->followed && item->followed >= since)
			return true;
	return false;
}

/* One tail -f over many logs polls them one at a time, always in the same order, and would wait for
 * each in turn. So when @due is fetched, so are all that were polled since @due last was. In the
 * first round none has been polled yet, so we guess: those that were opened after @due. */
static void fetch_for_follower(const struct resource *due, nanos now)
{
	nanos last_poll = due->item.followed;
	bool is_first_round = !last_poll && is_any_followed(due->pool, due->type, now - SECOND);
	unsigned guesses_left = is_first_round ? MOST_GUESSES : 0;

	for (struct lru_item *other = lru_newer(&due->item); other; other = lru_newer(other)) {
		bool was_polled_since = last_poll && other->followed >= last_poll;

		if (other->kind != due->type || !(was_polled_since || guesses_left))
			continue;
		if (!may_prefetch(due->pool, due->type, other->key, now))
			continue;
		if (!was_polled_since)
			guesses_left--;
		fetch_start((struct resource *)other, FOR_NOBODY_YET, now);
	}
}

/* Whether a route that is expected to fail has just shown that it does, so that a glob over a
 * thousand files need not find that out for each. */
static bool is_futile(const struct resource *resource, const struct policy *policy, nanos now)
{
	struct cache *cache = resource->pool->cache;

	if (!policy->expected_error)
		return false;
	if (policy->expected_error == EOPNOTSUPP)
		return now - route_stats_of(cache, resource->type)->failed < ROUTE_MEMORY;
	return now - fetches_oldest_first_try(cache, resource->type) >= GRACE;
}

int resource_get(struct pool *pool, const struct resource_type *type, const char *key,
		 struct demand *demand, struct resource **found)
{
	nanos now = demand->now;
	struct policy policy = policy_for(pool, type, now);
	struct resource *resource = resource_find(pool, type, key);

	if (!resource)
		resource = resource_use(pool, type, key);
	*found = resource;
	if (is_due(resource, &policy, demand) && !is_futile(resource, &policy, now)) {
		fetch_start(resource, audience_under(&policy, resource, now), now);
		if (demand->following)
			fetch_for_follower(resource, now);
	}
	/* fetch_for_follower() goes by the order of the LRU, so the use is counted after it. */
	resource_use(pool, type, key);
	if (demand->following)
		lru_note_followed(&pool->lru, &resource->item, now);
	return answer_for(resource, &policy, demand);
}
