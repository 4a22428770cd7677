/* Holds items within a memory limit, by dropping the least recently used. An item is known by its
 * kind, which is any address, and its key. */
#pragma once
#include <sys/queue.h>

#include "base/clock.h"
#include "base/map.h"

/* This many of the most recently used items stay whatever their size, so a reader can finish. */
#define LRU_SPARED 32
/* Items up to this size stay as long as they take at most a quarter of the limit together. Dropping
 * one frees little, and still costs its reader a request. */
#define LRU_SMALL_ITEM ((size_t)16 << 10)

/* The first member of whatever an LRU holds. Others may read the fields, and change .pins. */
struct lru_item {
	TAILQ_ENTRY(lru_item) link;
	const void *kind;
	const char *key;
	size_t cost;
	unsigned pins;	/* lru_trim() spares it while there are any */
	nanos followed; /* when a reader such as tail -f last polled it, or 0 */
};

/* It owns its items, and must not move once initialised. */
struct lru {
	size_t limit;
	void (*release)(struct lru_item *item); /* frees what an item points to; may be NULL */
	struct map by_key;
	TAILQ_HEAD(lru_items, lru_item) by_use; /* latest first */
	size_t cost, followed_cost, small_cost;
};

void lru_init(struct lru *lru, size_t limit, void (*release)(struct lru_item *item));
void lru_destroy(struct lru *lru);

/* Lends the item, or gives NULL. */
void *lru_find(const struct lru *lru, const void *kind, const char *key);
/* Lends the item, and counts that as a use. If there is none, it adds @size bytes of zeroes. */
void *lru_use(struct lru *lru, const void *kind, const char *key, size_t size);
/* Lends the item that was used next after @item, or gives NULL. */
struct lru_item *lru_newer(const struct lru_item *item);
/* Says that @item now holds @bytes of memory. */
void lru_weigh(struct lru *lru, struct lru_item *item, size_t bytes);
/* Followed items stay as long as they take at most half of the limit together. Otherwise a grep
 * would push out the log of a tail -f between two of its reads. */
void lru_note_followed(struct lru *lru, struct lru_item *item, nanos now);

void lru_drop(struct lru *lru, struct lru_item *item);
/* Drops the least recently used until the rest fits. */
void lru_trim(struct lru *lru);
