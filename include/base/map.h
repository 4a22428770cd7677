/* A hash table of pointers, for the lookups that must stay fast in a large fleet. All zeroes is an
 * empty map. It owns neither its items nor their keys. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
	struct map_slot *slots;
	size_t count, capacity;
};

/* The hash is the same in every run, so that it can go into names and inode numbers. */
uint64_t hash_string(const char *text);
/* Continues @hash over the @size bytes of @data. */
uint64_t hash_append(uint64_t hash, const char *data, size_t size);

/* Returns the item stored under @hash that @matches @key, or NULL. Where the hash is the whole key,
 * as with a serial number, @matches is NULL. */
void *map_find(const struct map *map, uint64_t hash,
	       bool (*matches)(const void *item, const void *key), const void *key);
void map_add(struct map *map, uint64_t hash, void *item);
/* Does nothing if @item is not there. */
void map_remove(struct map *map, uint64_t hash, const void *item);
void map_free(struct map *map);

/* Returns the items one by one, then NULL. *@cursor starts at 0, and @map must not change. */
void *map_next(const struct map *map, size_t *cursor);
#define MAP_FOREACH(item, map) for (size_t cursor_ = 0; ((item) = map_next(map, &cursor_));)
