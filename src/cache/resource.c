#include "cache/resource.h"

#include <errno.h>
#include <stdlib.h>

/* A glob over a thousand logs should not wait for a silent route a thousand times, but one silent
 * sandbox must not fail another's log. So the route is blamed only once this many different
 * resources have failed in the same way, while none has succeeded. */
#define FAILURES_THAT_BLAME_ROUTE 6
/* For this long, a missing route is not asked for again, and one resource's error stays in
 * status.json even though the others work. */
#define ROUTE_MEMORY (5 * SECOND)
/* In the first round of a tail -f, this many resources are fetched on the guess that it follows
 * them too. */
#define MOST_GUESSES 64

/* How the fetches of one type have gone. */
struct type_stats {
	const struct resource_type *type;
	struct activity activity;
	uint64_t failed_keys[FAILURES_THAT_BLAME_ROUTE]; /* their hashes */
	unsigned failures;
	int error;
	nanos failed, succeeded;
	/* The fetches under way for resources whose last one did not fail, oldest first. */
	TAILQ_HEAD(, resource) first_tries;
};

/* A request that a fetch is waiting for. */
struct expected {
	LIST_ENTRY(expected) link;
	struct resource *resource;
	struct request *request;
	size_t tag;
};

static struct type_stats *stats_of(struct cache *cache, const struct resource_type *type)
{
	struct type_stats *stats = map_find(&cache->stats, (uintptr_t)type, NULL, NULL);

	if (!stats) {
		stats = xzalloc(sizeof(*stats));
		stats->type = type;
		TAILQ_INIT(&stats->first_tries);
		health_add(&cache->health, &stats->activity);
		map_add(&cache->stats, (uintptr_t)type, stats);
	}
	return stats;
}

/* Returns the errno that the route itself keeps failing with, or 0. */
static int route_error(const struct type_stats *stats, nanos now)
{
	return stats->failures == FAILURES_THAT_BLAME_ROUTE && now - stats->failed < FAILURE_MEMORY
		       ? stats->error
		       : 0;
}

static void count_failure(struct type_stats *stats, const struct resource *resource, int error,
			  nanos now)
{
	uint64_t key = hash_string(resource->item.key);

	if (error != stats->error || now - stats->failed >= FAILURE_MEMORY)
		stats->failures = 0;
	stats->error = error;
	stats->failed = now;
	/* The route has worked for another resource while this one waited. */
	if (freshness_started(resource->freshness) < stats->succeeded)
		return;
	for (unsigned i = 0; i < stats->failures; i++)
		if (stats->failed_keys[i] == key)
			return;
	if (stats->failures < FAILURES_THAT_BLAME_ROUTE)
		stats->failed_keys[stats->failures++] = key;
}

static void count_outcome(const struct resource *resource, const struct fault *fault, nanos now)
{
	struct cache *cache = resource->pool->cache;
	struct type_stats *stats = stats_of(cache, resource->type);

	if (fault && fault->code != ENOENT) {
		count_failure(stats, resource, fault->code, now);
		health_report(&cache->health, &stats->activity, fault);
		return;
	}
	if (freshness_error(resource->freshness) || route_error(stats, now) ||
	    now - stats->failed >= ROUTE_MEMORY)
		health_clear(&cache->health, &stats->activity);
	stats->succeeded = now;
	stats->failures = 0;
}

static void cancel_requests(struct resource *resource)
{
	for (struct expected *expected = LIST_FIRST(&resource->expected), *next; expected;
	     expected = next) {
		next = LIST_NEXT(expected, link);
		queue_cancel(expected->request);
		free(expected);
	}
	LIST_INIT(&resource->expected);
	if (resource->is_first_try)
		TAILQ_REMOVE(&stats_of(resource->pool->cache, resource->type)->first_tries,
			     resource, first_try);
	resource->is_first_try = false;
}

static void release(struct lru_item *item)
{
	struct resource *resource = (struct resource *)item;

	cancel_requests(resource);
	if (resource->type->release)
		resource->type->release(resource);
	/* The kernel keeps a node, and the node its content, long after the last close. */
	if (resource->content && resource->content->refs > 1)
		content_discard(resource->content);
	content_unref(resource->content);
	free(resource->freshness);
}

void pool_init(struct pool *pool, struct cache *cache, size_t limit, void *owner)
{
	*pool = (struct pool){ .cache = cache, .owner = owner };
	lru_init(&pool->lru, limit, release);
	LIST_INSERT_HEAD(&cache->pools, pool, link);
}

void pool_destroy(struct pool *pool)
{
	lru_destroy(&pool->lru);
	LIST_REMOVE(pool, link);
}

void cache_destroy(struct cache *cache)
{
	struct type_stats *stats;

	MAP_FOREACH (stats, &cache->stats)
		free(stats);
	map_free(&cache->stats);
}

void cache_trim(struct cache *cache)
{
	struct pool *pool;

	LIST_FOREACH (pool, &cache->pools, link)
		lru_trim(&pool->lru);
}

void cache_invalidate(struct cache *cache, const char *key, nanos now)
{
	const struct type_stats *stats;
	const struct pool *pool;

	LIST_FOREACH (pool, &cache->pools, link) {
		MAP_FOREACH (stats, &cache->stats) {
			struct resource *resource = resource_find(pool, stats->type, key);

			if (resource)
				resource_invalidate(resource, now);
		}
	}
}

void *resource_find(const struct pool *pool, const struct resource_type *type, const char *key)
{
	return lru_find(&pool->lru, type, key);
}

void *resource_use(struct pool *pool, const struct resource_type *type, const char *key)
{
	struct resource *resource =
		lru_use(&pool->lru, type, key, MAX(type->size, sizeof(*resource)));

	if (!resource->type) {
		resource->type = type;
		resource->pool = pool;
		resource->freshness = freshness_new();
	}
	return resource;
}

void resource_drop(struct resource *resource)
{
	lru_drop(&resource->pool->lru, &resource->item);
}

void resource_invalidate(struct resource *resource, nanos now)
{
	resource->valid_from = now;
	freshness_expire(resource->freshness);
}

void resource_weigh(struct resource *resource)
{
	lru_weigh(&resource->pool->lru, &resource->item,
		  resource->memory + (resource->content ? resource->content->held.size : 0));
}

void resource_begin(struct resource *resource, nanos now)
{
	resource->item.pins++;
	resource->lost_time = queue_lost_time(resource->pool->cache->api->queue);
	freshness_begin(resource->freshness, now);
}

/* If the daemon was suspended during the fetch, the data is older by that much. */
void resource_end(struct resource *resource, int error, nanos now)
{
	struct freshness *freshness = resource->freshness;
	nanos lost = queue_lost_time(resource->pool->cache->api->queue) - resource->lost_time;
	bool invalid = freshness_started(freshness) < resource->valid_from;

	cancel_requests(resource);
	resource->item.pins--;
	if (error)
		freshness_fail(freshness, error, 0, now);
	else
		freshness_succeed(freshness, now - lost);
	/* Old data may be served after a failure, but not of something that no longer exists. */
	if (invalid || error == ENOENT)
		freshness_expire(freshness);
	resource_weigh(resource);
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct expected expected = *(struct expected *)context;
	struct resource *resource = expected.resource;
	const struct resource_type *type = resource->type;
	int answer = reply->fault.code;

	LIST_REMOVE((struct expected *)context, link);
	free(context);
	if (!answer || type->take_fault)
		answer = (answer ? type->take_fault : type->take)(resource, reply, expected.tag,
								  now);
	if (answer == PENDING) {
		resource_weigh(resource);
		return;
	}
	if (type->route)
		count_outcome(resource, answer ? &reply->fault : NULL, now);
	resource_end(resource, answer, now);
}

struct request **resource_expect(struct resource *resource, size_t tag, struct handler *handler)
{
	struct expected *expected = xmalloc(sizeof(*expected));

	*expected = (struct expected){ .resource = resource, .tag = tag };
	LIST_INSERT_HEAD(&resource->expected, expected, link);
	*handler = (struct handler){ .on_reply = on_reply, .context = expected };
	return &expected->request;
}

void resource_ask(struct resource *resource, char *path, size_t tag, nanos now)
{
	struct handler handler;
	struct request **request = resource_expect(resource, tag, &handler);

	*request = e2b_send(resource->pool->cache->api, resource->type->route, path, NULL, handler,
			    now);
}

void resource_fetch(struct resource *resource, nanos now)
{
	resource->is_first_try = resource->type->route && !freshness_error(resource->freshness);
	if (resource->is_first_try)
		TAILQ_INSERT_TAIL(&stats_of(resource->pool->cache, resource->type)->first_tries,
				  resource, first_try);
	resource_begin(resource, now);
	resource->type->ask(resource, now);
}

/* A passive demand is served only by what is fresh. */
static int answer_for(const struct resource *resource, const struct policy *policy,
		      struct demand *demand)
{
	if (demand->passive &&
	    demand->now - freshness_fetched(resource->freshness) >= MAX(policy->ttl, MOMENT))
		return PENDING;
	return freshness_answer(resource->freshness, policy, demand);
}

int resource_demand(struct resource *resource, const struct policy *policy, struct demand *demand)
{
	if (!demand->passive && freshness_is_due(resource->freshness, policy, demand))
		resource_fetch(resource, demand->now);
	return answer_for(resource, policy, demand);
}

nanos resource_lifetime(const struct pool *pool, const struct resource_type *type)
{
	nanos ttl = MAX(pool->cache->config->ttl, MOMENT);

	return type->lifetime ? type->lifetime : MAX(ttl, type->least_lifetime);
}

static struct policy policy_for(struct pool *pool, const struct resource_type *type, nanos now)
{
	struct cache *cache = pool->cache;
	int error = route_error(stats_of(cache, type), now);
	struct policy policy = {
		.ttl = resource_lifetime(pool, type),
		.max_stale = cache->config->max_stale,
		.held = throttle_is_closed(e2b_throttle(cache->api, type->route), now),
	};

	/* Only slow or lasting failures are worth predicting. Others cost a reader little. */
	if (cache->timed_out && now - cache->timed_out < FAILURE_MEMORY)
		policy.expected_error = ETIMEDOUT;
	else if (error == ETIMEDOUT || error == EOPNOTSUPP)
		policy.expected_error = error;
	return policy;
}

bool resource_is_worth_fetching(struct pool *pool, const struct resource_type *type,
				const char *key, nanos now)
{
	const struct resource *resource = resource_find(pool, type, key);
	struct policy policy = policy_for(pool, type, now);
	struct demand demand = demand_new(now, now);

	policy.ttl -= policy.ttl / 8;
	return !resource || freshness_is_due(resource->freshness, &policy, &demand);
}

static bool may_prefetch(struct pool *pool, const struct resource_type *type, const char *key,
			 nanos now)
{
	return !route_error(stats_of(pool->cache, type), now) &&
	       !policy_for(pool, type, now).expected_error &&
	       !throttle_is_scarce(e2b_throttle(pool->cache->api, type->route), now) &&
	       resource_is_worth_fetching(pool, type, key, now);
}

void resource_prefetch(struct pool *pool, const struct resource_type *type, const char *key,
		       nanos now)
{
	if (may_prefetch(pool, type, key, now))
		resource_fetch(resource_use(pool, type, key), now);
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
	nanos last_turn = due->item.followed;
	bool first_round = !last_turn && is_any_followed(due->pool, due->type, now - SECOND);
	unsigned guesses = first_round ? MOST_GUESSES : 0;

	for (struct lru_item *other = TAILQ_PREV(&due->item, lru_items, link); other;
	     other = TAILQ_PREV(other, lru_items, link)) {
		bool follows = last_turn && other->followed >= last_turn;

		if (other->kind != due->type || !(follows || guesses) ||
		    !may_prefetch(due->pool, due->type, other->key, now))
			continue;
		guesses -= !follows;
		resource_fetch((struct resource *)other, now);
	}
}

/* Whether a route that is expected to fail has just shown that it does, so that a glob over a
 * thousand files need not find that out for each. */
static bool is_futile(const struct type_stats *stats, int expected_error, nanos now)
{
	const struct resource *oldest = TAILQ_FIRST(&stats->first_tries);

	if (expected_error == EOPNOTSUPP)
		return now - stats->failed < ROUTE_MEMORY;
	return expected_error && oldest && now - freshness_started(oldest->freshness) >= GRACE;
}

int resource_get(struct pool *pool, const struct resource_type *type, const char *key,
		 struct demand *demand, struct resource **found)
{
	struct resource *resource = resource_find(pool, type, key);
	struct policy policy = policy_for(pool, type, demand->now);

	/* fetch_for_follower() goes by the order of the LRU, so the use is counted after it. */
	*found = resource = resource ? resource : resource_use(pool, type, key);
	if (!demand->passive && freshness_is_due(resource->freshness, &policy, demand) &&
	    !is_futile(stats_of(pool->cache, type), policy.expected_error, demand->now)) {
		resource_fetch(resource, demand->now);
		if (demand->following)
			fetch_for_follower(resource, demand->now);
	}
	resource_use(pool, type, key);
	if (demand->following)
		lru_note_followed(&pool->lru, &resource->item, demand->now);
	return answer_for(resource, &policy, demand);
}
