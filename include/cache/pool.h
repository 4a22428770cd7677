/* Keeps resources in pools. Each pool has a memory limit of its own, so that one kind of resource
 * cannot push out another.
 *
 * What is lent lasts until the next cache_run(), unless it is pinned. */
#pragma once
#include "cache/resource.h"

/* Every pool must have been destroyed. */
void cache_destroy(struct cache *cache);
/* Stops the fetches that nobody waits for, and brings each pool back within its limit. Call it in
 * each turn of the loop, before requests go out. */
void cache_run(struct cache *cache, nanos now);
/* As resource_invalidate(), for every resource of the API that has @key. */
void cache_invalidate(struct cache *cache, const char *key, nanos now);

void pool_init(struct pool *pool, struct cache *cache, size_t limit, void *owner);
/* Cancels the fetches under way. */
void pool_destroy(struct pool *pool);
/* Says that a reader is at work in @pool, so that the guesses there are still of use. */
void pool_note_read(struct pool *pool, nanos now);

/* Lends the resource, however old it is, or gives NULL. */
void *resource_find(const struct pool *pool, const struct resource_type *type, const char *key);
/* Lends the resource, adding one that has not been fetched if need be, and counts that as a use. */
void *resource_use(struct pool *pool, const struct resource_type *type, const char *key);
/* Cancels its fetch and frees it, even if it is pinned. */
void resource_drop(struct resource *resource);
