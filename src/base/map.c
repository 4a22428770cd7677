/* The table uses open addressing with linear probing, and is at most three quarters full. */
#include "base/map.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define FIRST_CAPACITY 16 /* every capacity is a power of two */

struct map_slot {
	uint64_t hash;
	void *item; /* NULL in a free slot */
};

/* The hash function is FNV-1a. */
uint64_t hash_append(uint64_t hash, const char *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ (unsigned char)data[i]) * 0x100000001B3;
	return hash;
}

uint64_t hash_string(const char *text)
{
	return hash_append(0xCBF29CE484222325, text, strlen(text));
}

/* The multiplication spreads serial numbers, which would otherwise form one long run. */
static size_t first_slot(const struct map *map, uint64_t hash)
{
	return (size_t)(hash * 0x9E3779B97F4A7C15 >> 32) & (map->capacity - 1);
}

static size_t next_slot(const struct map *map, size_t at)
{
	return (at + 1) & (map->capacity - 1);
}

void *map_find(const struct map *map, uint64_t hash,
	       bool (*matches)(const void *item, const void *key), const void *key)
{
	if (!map->count)
		return NULL;
	for (size_t at = first_slot(map, hash); map->slots[at].item; at = next_slot(map, at)) {
		const struct map_slot *slot = &map->slots[at];

		if (slot->hash != hash)
			continue;
		if (!matches || matches(slot->item, key))
			return slot->item;
	}
	return NULL;
}

static void place(struct map *map, struct map_slot slot)
{
	size_t at = first_slot(map, slot.hash);

	while (map->slots[at].item)
		at = next_slot(map, at);
	map->slots[at] = slot;
}

static void enlarge(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
	map->slots = xzalloc(map->capacity * sizeof(*map->slots));
	for (size_t at = 0; at < old.capacity; at++)
		if (old.slots[at].item)
			place(map, old.slots[at]);
	free(old.slots);
}

void map_add(struct map *map, uint64_t hash, void *item)
{
	assert(item); /* NULL marks a free slot */
	map->count++;
	if (map->count * 4 > map->capacity * 3)
		enlarge(map);
	place(map, (struct map_slot){ .hash = hash, .item = item });
}

void map_remove(struct map *map, uint64_t hash, const void *item)
{
	if (!map->count)
		return;
	size_t at = first_slot(map, hash);

	for (; map->slots[at].item != item; at = next_slot(map, at))
		if (!map->slots[at].item)
			return;
	map->slots[at].item = NULL;
	map->count--;

	/* A search stops at a free slot, so the items after this one are placed again. */
	for (at = next_slot(map, at); map->slots[at].item; at = next_slot(map, at)) {
		struct map_slot moved = map->slots[at];

		map->slots[at].item = NULL;
		place(map, moved);
	}
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

void *map_next(const struct map *map, size_t *cursor)
{
	while (*cursor < map->capacity) {
		void *item = map->slots[*cursor].item;

		++*cursor;
		if (item)
			return item;
	}
	return NULL;
}
