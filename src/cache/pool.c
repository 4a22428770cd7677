#include "cache/pool.h"

#include <assert.h>
#include <stdlib.h>

#include "cache/fetch.h"
#include "cache/route_stats.h"

static void release(struct lru_item *item)
{
	struct resource *resource = (struct resource *)item;

	if (resource->fetch)
		fetch_cancel(resource->fetch);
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
	*pool = (struct pool){ .cache = cache, .owner = owner, .last_read = LONG_AGO };
	lru_init(&pool->lru, limit, release);
	LIST_INSERT_HEAD(&cache->pools, pool, link);
}

void pool_destroy(struct pool *pool)
{
	lru_destroy(&pool->lru);
	LIST_REMOVE(pool, link);
}

void pool_note_read(struct pool *pool, nanos now)
{
	pool->last_read = now;
}

void cache_destroy(struct cache *cache)
{
	struct route_stats *stats;

	assert(LIST_EMPTY(&cache->pools) && LIST_EMPTY(&cache->fetches));
	MAP_FOREACH (stats, &cache->route_stats)
		free(stats);
	map_free(&cache->route_stats);
}

void cache_run(struct cache *cache, nanos now)
{
	struct pool *pool;

	fetches_stop_unread(cache, now);
	cache->last_run = now;
	LIST_FOREACH (pool, &cache->pools, link)
		lru_trim(&pool->lru);
}

/* Every type of the API that has been fetched has its statistics, so those name the types. */
void cache_invalidate(struct cache *cache, const char *key, nanos now)
{
	const struct route_stats *stats;
	const struct pool *pool;

	LIST_FOREACH (pool, &cache->pools, link) {
		MAP_FOREACH (stats, &cache->route_stats) {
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
	size_t size = MAX(type->size, sizeof(struct resource));
	struct resource *resource = lru_use(&pool->lru, type, key, size);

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
