#include "fleet/tombstones.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* A tombstone outlasts the generation that it was made in, and the next. */
#define GENERATION (60 * SECOND)
#define LARGEST_GENERATION 5000

static bool matches(const void *tombstone, const void *id)
{
	return strcmp(((const struct tombstone *)tombstone)->id, id) == 0;
}

void tombstones_add(struct tombstones *tombstones, const char *id, int64_t run, nanos asked)
{
	struct tombstone *tombstone = map_find(&tombstones->young, hash_string(id), matches, id);

	if (!tombstone) {
		tombstone = xmalloc(sizeof(*tombstone) + strlen(id) + 1);
		memcpy(tombstone->id, id, strlen(id) + 1);
		map_add(&tombstones->young, hash_string(id), tombstone);
	}
	tombstone->run = run;
	tombstone->asked = asked;
}

const struct tombstone *tombstones_find(const struct tombstones *tombstones, const char *id)
{
	uint64_t hash = hash_string(id);
	const struct tombstone *young = map_find(&tombstones->young, hash, matches, id);

	return young ? young : map_find(&tombstones->old, hash, matches, id);
}

static void free_generation(struct map *generation)
{
	struct tombstone *tombstone;

	MAP_FOREACH (tombstone, generation)
		free(tombstone);
	map_free(generation);
}

void tombstones_age(struct tombstones *tombstones, nanos now)
{
	if (now - tombstones->aged < GENERATION && tombstones->young.count < LARGEST_GENERATION)
		return;
	free_generation(&tombstones->old);
	*tombstones = (struct tombstones){ .old = tombstones->young, .aged = now };
}

void tombstones_destroy(struct tombstones *tombstones)
{
	free_generation(&tombstones->young);
	free_generation(&tombstones->old);
}
