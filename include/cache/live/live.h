/* The files that cost a request of their own: logs, metrics and the detail. */
#pragma once
#include <sys/queue.h>

#include "cache/fleet/fleet.h"
#include "cache/lru.h"

/* It must not move once initialised. */
struct live {
	struct fleet *fleet;
	struct lru lru;
	TAILQ_HEAD(, fetch) fetches;
	struct content *no_sample;
	struct streak {
		unsigned failures;
		int error;
		nanos latest;
	} streaks[LIVE_KINDS];
};

/* @fleet must outlive @live. */
void live_init(struct live *live, struct fleet *fleet);
void live_destroy(struct live *live);

/* PENDING, an errno, or 0 with *@content on loan until the next cache_run(). A log keeps its
 * content and grows; the others get new content when they change. */
int live_demand(struct live *live, enum live_kind kind, const char *id, struct demand *demand,
		struct content **content);
/* After a live_demand() for it: a reader has come back for more of this file. */
void live_note_followed(struct live *live, enum live_kind kind, const char *id);
/* How long a file of this kind stays fresh. */
nanos live_lifetime(const struct live *live, enum live_kind kind);
/* Fetches a file that will probably be read soon, unless the API is short of patience. */
void live_prefetch(struct live *live, enum live_kind kind, const char *id, nanos now);
