/* The list is served by replicas that may be behind, so it can show a sandbox again as it was
 * before a kill, a pause or a shortened timeout. A tombstone marks such a step for a minute or two,
 * which is how those rows are told from news. */
#pragma once
#include "base/clock.h"
#include "base/map.h"

/* As a tombstone's .run: the sandbox no longer exists. */
#define EVERY_RUN INT64_MAX

struct tombstone {
	int64_t run; /* the startedAt, in microseconds, up to which rows are out of date */
	nanos asked; /* when the request that showed it went out */
	char id[];
};

/* All zeroes is ready for use. */
struct tombstones {
	struct map young, old;
	nanos aged; /* when .young was last emptied */
};

void tombstones_add(struct tombstones *tombstones, const char *id, int64_t run, nanos asked);
/* Lends the tombstone of @id until the next tombstones_age(), or gives NULL. */
const struct tombstone *tombstones_find(const struct tombstones *tombstones, const char *id);
/* Frees those that are old enough. */
void tombstones_age(struct tombstones *tombstones, nanos now);
void tombstones_destroy(struct tombstones *tombstones);
