#include "base/string_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static bool has_key(const void *item, const void *key)
{
	const struct string_map_entry *entry = item;

	return strcmp(entry->key, key) == 0;
}

/* Makes @left and @right neighbours. NULL stands for an end of the order. */
static void join(struct string_map *map, struct string_map_entry *left,
		 struct string_map_entry *right)
{
	if (left)
		left->next = right;
	else
		map->first = right;

	if (right)
		right->previous = left;
	else
		map->last = left;
}

static void link_last(struct string_map *map, struct string_map_entry *entry)
{
	join(map, map->last, entry);
	join(map, entry, NULL);
}

static void unlink_entry(struct string_map *map, const struct string_map_entry *entry)
{
	join(map, entry->previous, entry->next);
}

size_t string_map_count(const struct string_map *map)
{
	return map->by_hash.count;
}

struct string_map_entry *string_map_find(const struct string_map *map, const char *key)
{
	return map_find(&map->by_hash, hash_string(key), has_key, key);
}

void *string_map_get(const struct string_map *map, const char *key)
{
	const struct string_map_entry *entry = string_map_find(map, key);

	return entry ? entry->value : NULL;
}

struct string_map_entry *string_map_put(struct string_map *map, const char *key, void *value)
{
	struct string_map_entry *entry = string_map_find(map, key);

	if (!entry) {
		size_t key_size = strlen(key) + 1;

		entry = xzalloc(sizeof(*entry) + key_size);
		memcpy(entry->key, key, key_size);
		map_add(&map->by_hash, hash_string(key), entry);
		link_last(map, entry);
	}
	entry->value = value;
	return entry;
}

void *string_map_remove(struct string_map *map, const char *key)
{
	struct string_map_entry *entry = string_map_find(map, key);

	if (!entry)
		return NULL;
	void *value = entry->value;

	map_remove(&map->by_hash, hash_string(key), entry);
	unlink_entry(map, entry);
	free(entry);
	return value;
}

void string_map_move_first(struct string_map *map, struct string_map_entry *entry)
{
	unlink_entry(map, entry);
	join(map, entry, map->first);
	join(map, NULL, entry);
}

void string_map_move_last(struct string_map *map, struct string_map_entry *entry)
{
	unlink_entry(map, entry);
	link_last(map, entry);
}

void string_map_free(struct string_map *map, void (*release)(void *value))
{
	struct string_map_entry *entry = map->first;

	while (entry) {
		struct string_map_entry *next = entry->next;

		if (release)
			release(entry->value);
		free(entry);
		entry = next;
	}
	map_free(&map->by_hash);
	*map = (struct string_map){ 0 };
}
