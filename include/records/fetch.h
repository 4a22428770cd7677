/* Carries out the fetches of live files: sends their requests, hands the replies to each file's
 * kind, and records how it went. */
#pragma once
#include <sys/queue.h>

#include "fleet/fleet.h"
#include "fleet/gone.h"
#include "records/kinds.h"
#include "records/streak.h"

/* For this long, a missing route is not asked for again, and one file's error stays in status.json
 * even though other files work. */
#define ROUTE_MEMORY (5 * SECOND)

/* Others may read .streaks. It must not move once initialised. */
struct fetches {
	struct fleet *fleet;
	const struct gone *gone;
	struct lru *lru;
	TAILQ_HEAD(, fetch) under_way;
	struct streak streaks[LIVE_KIND_COUNT];
	struct history_filter history_filter;
};

/* The last three must outlive @fetches. */
void fetches_init(struct fetches *fetches, struct fleet *fleet, const struct gone *gone,
		  struct lru *lru);
/* Cancels those under way. */
void fetches_destroy(struct fetches *fetches);

/* The files in @batch are of one kind, and none is busy. They become busy until the fetch ends. */
void fetches_start(struct fetches *fetches, const struct batch *batch, nanos now);
/* When the oldest fetch of @kind began, among those under way for files that have not just failed;
 * FOREVER if there is none. */
nanos fetches_oldest_first_try(const struct fetches *fetches, unsigned kind);
