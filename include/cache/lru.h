/* Holds fetched files within a memory limit, by dropping the least recently used. */
#pragma once
#include <sys/queue.h>

#include "base/content.h"
#include "base/map.h"
#include "cache/freshness.h"

#define LRU_LIMIT ((size_t)64 << 20)
/* The most recently used stay whatever their size, so that a reader can finish. */
#define LRU_SPARED 32
/* Followed files also stay, up to this much. Otherwise a grep would push out the log of a tail -f
 * between two of its reads. */
#define LRU_FOLLOWED_LIMIT (LRU_LIMIT / 2)
/* So do small files, up to this much. Dropping one gains little, and its reader loses as much. */
#define LRU_SMALL_FILE ((size_t)16 << 10)
#define LRU_SMALL_LIMIT (LRU_LIMIT / 4)

/* The LRU owns it, and frees it only in lru_trim() and while it is not being fetched. */
struct lru_item {
	TAILQ_ENTRY(lru_item) link;
	unsigned kind;
	struct freshness freshness;
	struct content *content; /* NULL until fetched */
	void *state;		 /* its owner's, between fetches; .free_state frees it if set */
	void (*free_state)(void *state);
	size_t state_size;
	size_t cost;
	nanos followed; /* when a reader was last back for more; 0 if none has been */
	char id[];
};

/* It must not move once initialised. */
struct lru {
	struct map by_name;
	TAILQ_HEAD(lru_items, lru_item) by_use; /* latest first */
	size_t count, cost, followed_cost, small_cost;
};

void lru_init(struct lru *lru);
void lru_destroy(struct lru *lru);

/* Lends the file, or gives NULL. */
struct lru_item *lru_find(const struct lru *lru, unsigned kind, const char *id);
/* Lends the file, adding an empty one if need be, and counts that as a use. */
struct lru_item *lru_use(struct lru *lru, unsigned kind, const char *id);
/* Call it after @file has changed in size. */
void lru_weigh(struct lru *lru, struct lru_item *file);
void lru_note_followed(struct lru *lru, struct lru_item *file, nanos now);
/* Frees the bytes of @file, so that whoever has it open gets ESTALE. */
void lru_drop_content(struct lru_item *file);
/* Drops the least recently used until the rest fits. Whoever has one open then gets ESTALE. */
void lru_trim(struct lru *lru);
