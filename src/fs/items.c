#include "fs/items.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* An estimate of an item's share of the map and of the allocator's own words. */
#define OVERHEAD 128
/* The limit for a reply, other than a range, that nobody waits for. */
#define LARGEST_PREFETCH ((size_t)256 << 10)
/* Reading ahead leaves this many of a sandbox's places in flight to those who wait. */
#define RESERVE 8

struct key {
	const struct items *items;
	const struct want *want;
};

static uint64_t hash_of(const struct items *items, const struct want *want)
{
	const struct envd_query *query = &want->query;
	const uint64_t numbers[] = { (uintptr_t)items, query->call, query->offset, query->size,
				     want->version };

	return hash_append(hash_string(query->path), (const char *)numbers, sizeof(numbers));
}

/* A sandbox chooses its names, and so can make hashes collide. */
static bool matches(const void *candidate, const void *wanted)
{
	const struct item *item = candidate;
	const struct key *key = wanted;
	const struct envd_query *left = &item->want.query, *right = &key->want->query;

	return item->items == key->items && item->want.version == key->want->version &&
	       left->call == right->call && left->offset == right->offset &&
	       left->size == right->size && strcmp(left->path, right->path) == 0;
}

void item_pool_init(struct item_pool *pool, nanos ttl)
{
	*pool = (struct item_pool){ .ttl = ttl, .lifetime = MAX(ttl, MOMENT) };
	TAILQ_INIT(&pool->by_use);
}

void item_pool_destroy(struct item_pool *pool)
{
	map_free(&pool->by_want);
}

static void set_cost(struct item *item, size_t cost)
{
	item->items->pool->cost += cost - item->cost;
	item->cost = cost;
}

static void set_result(struct item *item, const struct envd_result *result)
{
	envd_result_free(&item->result);
	item->result = *result;
	set_cost(item, sizeof(*item) + OVERHEAD + strlen(item->path) +
			       (result->listing ? result->listing->memory : 0) +
			       (result->content ? result->content->held.capacity : 0));
}

static void end_fetch(struct item *item)
{
	item->items->fetching--;
	item->items->pool->reserved -= item->reserved;
	item->reserved = 0;
	item->request = NULL;
}

void item_drop(struct item *item)
{
	struct item_pool *pool = item->items->pool;

	if (item->request) {
		queue_cancel(item->request);
		end_fetch(item);
	}
	/* A node may hold this content, and the kernel keeps nodes long after the last close. So
	 * the bytes are freed now, and a reader that still wants them gets ESTALE. */
	if (item->result.content && item->result.content->refs > 1)
		content_discard(item->result.content);
	envd_result_free(&item->result);
	set_cost(item, 0);
	map_remove(&pool->by_want, hash_of(item->items, &item->want), item);
	TAILQ_REMOVE(&pool->by_use, item, by_use);
	LIST_REMOVE(item, by_sandbox);
	free(item);
}

void items_clear(struct items *items)
{
	for (struct item *item = LIST_FIRST(&items->all), *next; item; item = next) {
		next = LIST_NEXT(item, by_sandbox);
		item_drop(item);
	}
}

void item_pool_trim(struct item_pool *pool)
{
	struct item *item = TAILQ_LAST(&pool->by_use, item_queue);

	for (struct item *newer; item && pool->cost > ITEMS_LIMIT; item = newer) {
		newer = TAILQ_PREV(item, item_queue, by_use);
		if (!item->request)
			item_drop(item);
	}
}

struct item *items_find(const struct items *items, const struct want *want)
{
	return map_find(&items->pool->by_want, hash_of(items, want), matches,
			&(struct key){ items, want });
}

static struct item *use(struct items *items, const struct want *want)
{
	struct item *item = items_find(items, want);

	if (item) {
		TAILQ_REMOVE(&items->pool->by_use, item, by_use);
	} else {
		size_t size = strlen(want->query.path) + 1;

		item = xmalloc(sizeof(*item) + size);
		*item = (struct item){ FRESHNESS_NONE, .items = items, .want = *want };
		item->want.query.path = memcpy(item->path, want->query.path, size);
		set_result(item, &(struct envd_result){ 0 });
		map_add(&items->pool->by_want, hash_of(items, want), item);
		LIST_INSERT_HEAD(&items->all, item, by_sandbox);
	}
	TAILQ_INSERT_HEAD(&items->pool->by_use, item, by_use);
	return item;
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct item *item = context;
	struct freshness *freshness = &item->freshness;
	struct envd_result result = { 0 };
	struct fault fault = reply->fault;
	bool was_limited = item->reserved > 0;

	end_fetch(item);
	if (fault.code ? fault.code == ENOENT
		       : envd_decode(&item->want.query, reply->response, &result, &fault)) {
		freshness_succeed(freshness, now);
		item->misses = 0;
	} else if (fault.code == EFBIG && was_limited) {
		*freshness = FRESHNESS_NONE; /* a reader who waits has a higher limit */
	} else {
		freshness->fetched = LONG_AGO;
		freshness_fail(freshness, fault.code, 0, now);
		freshness->retry_at = MIN(freshness->retry_at, now + item->items->pool->lifetime);
		item->items->fault = fault;
	}
	set_result(item, &result);
}

static void fetch(struct item *item, size_t largest_reply, nanos now)
{
	item->items->fetching++;
	freshness_begin(&item->freshness, now);
	item->request = envd_send(item->items->envd, &item->want.query, largest_reply,
				  (struct handler){ on_reply, .context = item }, now);
}

static struct policy policy_for(const struct item *item)
{
	bool range = item->want.query.call == ENVD_READ_RANGE;

	return (struct policy){ .ttl = range ? FOREVER : item->items->pool->ttl };
}

int items_demand(struct items *items, const struct want *want, struct demand *demand,
		 struct item **found)
{
	struct item *item = *found = use(items, want);
	struct policy policy = policy_for(item);

	item->prefetched = false;
	if (item->freshness.asked < want->after)
		item->freshness.fetched = LONG_AGO;
	if (freshness_is_due(&item->freshness, &policy, demand))
		fetch(item, ENVD_LARGEST_REPLY, demand->now);
	int answer = freshness_answer(&item->freshness, &policy, demand);

	return answer || item->result.listing || item->result.content ? answer : ENOENT;
}

bool item_is_fresh(const struct item *item, const struct demand *demand)
{
	return item && demand->since - item->freshness.fetched < item->items->pool->lifetime;
}

bool items_prefetch(struct items *items, const struct want *want, nanos now)
{
	struct item_pool *pool = items->pool;
	struct item *item = items_find(items, want);
	size_t largest_reply = MAX(want->query.size, LARGEST_PREFETCH);
	nanos lifetime = pool->lifetime;

	/* An item in the last quarter of its lifetime is fetched again, because it would be too old
	 * when the reader gets to it. A prefetch that has failed is not repeated. */
	if (item && (item->request || now - item->freshness.fetched < lifetime - lifetime / 4 ||
		     (item->prefetched && item->freshness.fetched == LONG_AGO)))
		return true;
	if (pool->reserved + largest_reply > ITEMS_AHEAD_LIMIT ||
	    items->fetching >= ENVD_MOST_IN_FLIGHT - RESERVE)
		return false;
	item = use(items, want);
	item->prefetched = true;
	item->reserved = largest_reply;
	pool->reserved += largest_reply;
	fetch(item, largest_reply, now);
	return true;
}
