/* Finds a pointer by a string, such as an ID. The entries also have an order, so that the map can
 * serve as a queue or drop its oldest entry: a new one goes last, and stays in its place until it
 * is moved.
 *
 * All zeroes is an empty map. It owns its entries and a copy of each key, but not the values. */
#pragma once
#include <stddef.h>

#include "base/map.h"

/* An entry keeps its address until it is removed. Callers read the fields, and may set .value. */
struct string_map_entry {
	struct string_map_entry *previous, *next;
	void *value;
	char key[];
};

struct string_map {
	struct map by_hash;
	struct string_map_entry *first, *last;
};

size_t string_map_count(const struct string_map *map);
/* Lends the entry for @key, or returns NULL. */
struct string_map_entry *string_map_find(const struct string_map *map, const char *key);
/* Returns the value for @key, or NULL if there is no such entry. */
void *string_map_get(const struct string_map *map, const char *key);

/* Sets the value for @key and lends its entry. If only the keys matter, @value may be NULL. */
struct string_map_entry *string_map_put(struct string_map *map, const char *key, void *value);
/* Removes the entry for @key, which may be that entry's own .key, and returns its value. Returns
 * NULL if there is no such entry. */
void *string_map_remove(struct string_map *map, const char *key);

void string_map_move_first(struct string_map *map, struct string_map_entry *entry);
void string_map_move_last(struct string_map *map, struct string_map_entry *entry);

/* Empties @map, and passes each value to @release unless that is NULL. */
void string_map_free(struct string_map *map, void (*release)(void *value));
