#include "cache/lru.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* An estimate of an item's own size, with its slot in the map and the allocator's overhead. */
#define OVERHEAD 512

static uint64_t hash_of(const void *kind, const char *key)
{
	return hash_string(key) + (uintptr_t)kind;
}

void lru_init(struct lru *lru, size_t limit, void (*release)(struct lru_item *item))
{
	*lru = (struct lru){ .limit = limit, .release = release };
	TAILQ_INIT(&lru->by_use);
}

static bool is_small(size_t cost)
{
	return cost <= LRU_SMALL_ITEM;
}

static void set_cost(struct lru *lru, struct lru_item *item, size_t cost)
{
	lru->cost = lru->cost - item->cost + cost;
	if (item->followed)
		lru->followed_cost = lru->followed_cost - item->cost + cost;
	if (is_small(item->cost))
		lru->small_cost -= item->cost;
	if (is_small(cost))
		lru->small_cost += cost;
	item->cost = cost;
}

void lru_drop(struct lru *lru, struct lru_item *item)
{
	map_remove(&lru->by_key, hash_of(item->kind, item->key), item);
	TAILQ_REMOVE(&lru->by_use, item, link);
	set_cost(lru, item, 0);
	if (lru->release)
		lru->release(item);
	free(item);
}

void lru_destroy(struct lru *lru)
{
	for (struct lru_item *item = TAILQ_FIRST(&lru->by_use), *next; item; item = next) {
		next = TAILQ_NEXT(item, link);
		lru_drop(lru, item);
	}
	map_free(&lru->by_key);
}

static bool has_same_name(const void *a, const void *b)
{
	const struct lru_item *left = a, *right = b;

	return left->kind == right->kind && strcmp(left->key, right->key) == 0;
}

void *lru_find(const struct lru *lru, const void *kind, const char *key)
{
	const struct lru_item wanted = { .kind = kind, .key = key };

	return map_find(&lru->by_key, hash_of(kind, key), has_same_name, &wanted);
}

/* The key is kept after the item, in the same allocation. */
static struct lru_item *add(struct lru *lru, const void *kind, const char *key, size_t size)
{
	size_t key_size = strlen(key) + 1;
	struct lru_item *item = xzalloc(size + key_size);

	item->kind = kind;
	item->key = memcpy((char *)item + size, key, key_size);
	map_add(&lru->by_key, hash_of(kind, key), item);
	lru_weigh(lru, item, 0);
	return item;
}

void *lru_use(struct lru *lru, const void *kind, const char *key, size_t size)
{
	struct lru_item *item = lru_find(lru, kind, key);

	if (item)
		TAILQ_REMOVE(&lru->by_use, item, link);
	else
		item = add(lru, kind, key, size);
	TAILQ_INSERT_HEAD(&lru->by_use, item, link);
	return item;
}

struct lru_item *lru_newer(const struct lru_item *item)
{
	return TAILQ_PREV(item, lru_items, link);
}

void lru_weigh(struct lru *lru, struct lru_item *item, size_t bytes)
{
	set_cost(lru, item, OVERHEAD + strlen(item->key) + bytes);
}

void lru_note_followed(struct lru *lru, struct lru_item *item, nanos now)
{
	if (!item->followed)
		lru->followed_cost += item->cost;
	item->followed = now;
}

static bool is_spared(const struct lru *lru, const struct lru_item *item)
{
	bool followed_fit = lru->followed_cost <= lru->limit / 2;
	bool small_fit = lru->small_cost <= lru->limit / 4;

	if (item->pins)
		return true;
	if (item->followed && followed_fit)
		return true;
	return is_small(item->cost) && small_fit;
}

void lru_trim(struct lru *lru)
{
	struct lru_item *item = TAILQ_LAST(&lru->by_use, lru_items);

	for (size_t rank = lru->by_key.count; rank > LRU_SPARED && lru->cost > lru->limit; rank--) {
		struct lru_item *newer = lru_newer(item);

		if (!is_spared(lru, item))
			lru_drop(lru, item);
		item = newer;
	}
}
