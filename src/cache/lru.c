#include "cache/lru.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* A guess at a file's share of the maps, its node and the allocator's own words. */
#define OVERHEAD 512

/* Files with the same ID are told apart by this hash alone. */
static uint64_t hash_of(unsigned kind, const char *id)
{
	return hash_string(id) + kind;
}

void lru_init(struct lru *lru)
{
	*lru = (struct lru){ 0 };
	TAILQ_INIT(&lru->by_use);
}

static size_t if_small(size_t cost)
{
	return cost <= LRU_SMALL_FILE ? cost : 0;
}

static void set_cost(struct lru *lru, struct lru_item *file, size_t cost)
{
	lru->cost = lru->cost - file->cost + cost;
	lru->small_cost = lru->small_cost - if_small(file->cost) + if_small(cost);
	if (file->followed)
		lru->followed_cost = lru->followed_cost - file->cost + cost;
	file->cost = cost;
}

/* The kernel keeps a node, and the node its content, long after the last close. */
void lru_drop_content(struct lru_item *file)
{
	if (file->content)
		content_discard(file->content);
	content_unref(file->content);
	file->content = NULL;
}

static void drop(struct lru *lru, struct lru_item *file)
{
	map_remove(&lru->by_name, hash_of(file->kind, file->id), file);
	TAILQ_REMOVE(&lru->by_use, file, link);
	lru->count--;
	set_cost(lru, file, 0);
	lru_drop_content(file);
	if (file->free_state)
		file->free_state(file->state);
	free(file);
}

void lru_destroy(struct lru *lru)
{
	for (struct lru_item *file = TAILQ_FIRST(&lru->by_use), *next; file; file = next) {
		next = TAILQ_NEXT(file, link);
		drop(lru, file);
	}
	map_free(&lru->by_name);
}

static bool file_matches(const void *file, const void *id)
{
	return strcmp(((const struct lru_item *)file)->id, id) == 0;
}

struct lru_item *lru_find(const struct lru *lru, unsigned kind, const char *id)
{
	return map_find(&lru->by_name, hash_of(kind, id), file_matches, id);
}

struct lru_item *lru_use(struct lru *lru, unsigned kind, const char *id)
{
	struct lru_item *file = lru_find(lru, kind, id);

	if (file) {
		TAILQ_REMOVE(&lru->by_use, file, link);
	} else {
		file = xzalloc(sizeof(*file) + strlen(id) + 1);
		file->kind = kind;
		file->freshness = FRESHNESS_NONE;
		memcpy(file->id, id, strlen(id) + 1);
		map_add(&lru->by_name, hash_of(kind, id), file);
		lru->count++;
		lru_weigh(lru, file);
	}
	TAILQ_INSERT_HEAD(&lru->by_use, file, link);
	return file;
}

void lru_weigh(struct lru *lru, struct lru_item *file)
{
	set_cost(lru, file,
		 OVERHEAD + (file->content ? file->content->held.capacity : 0) + file->state_size);
}

void lru_note_followed(struct lru *lru, struct lru_item *file, nanos now)
{
	if (!file->followed)
		lru->followed_cost += file->cost;
	file->followed = now;
}

static bool is_kept(const struct lru *lru, const struct lru_item *file)
{
	return file->freshness.busy ||
	       (file->followed && lru->followed_cost <= LRU_FOLLOWED_LIMIT) ||
	       (if_small(file->cost) && lru->small_cost <= LRU_SMALL_LIMIT);
}

void lru_trim(struct lru *lru)
{
	struct lru_item *file = TAILQ_LAST(&lru->by_use, lru_items);

	for (size_t rank = lru->count; rank > LRU_SPARED && lru->cost > LRU_LIMIT; rank--) {
		struct lru_item *newer = TAILQ_PREV(file, lru_items, link);

		if (!is_kept(lru, file))
			drop(lru, file);
		file = newer;
	}
}
