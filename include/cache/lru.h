/* Holds the live files that have been fetched, within a memory limit. */
#pragma once
#include <sys/queue.h>

#include "base/content.h"
#include "base/map.h"
#include "cache/freshness.h"
#include "cache/live/log_merge.h"

#define LRU_LIMIT ((size_t)64 << 20)
/* The most recently used stay whatever their size, so that a reader can finish. */
#define LRU_SPARED 32
/* So do logs that someone follows, up to this much: tail -f is slow to come back, a grep is quick.
 */
#define LRU_FOLLOWED_LIMIT (LRU_LIMIT / 2)

enum live_kind {
	LIVE_LOGS,
	LIVE_DETAIL,
	LIVE_METRICS_LATEST,
	LIVE_METRICS_HISTORY,
	LIVE_KINDS,
};

/* The lru owns it, and frees it only in lru_trim() and while it is not being fetched. */
struct live_file {
	TAILQ_ENTRY(live_file) link;
	enum live_kind kind;
	struct freshness freshness;
	struct content *content;     /* NULL until fetched */
	struct log_merge *log_merge; /* of a log */
	size_t cost;
	bool followed;
	char id[];
};

/* It must not move once initialised. */
struct lru {
	struct map by_id[LIVE_KINDS];
	TAILQ_HEAD(live_files, live_file) by_use; /* latest first */
	size_t count, cost, followed_cost;
};

void lru_init(struct lru *lru);
void lru_destroy(struct lru *lru);

/* Lends the file, or gives NULL. */
struct live_file *lru_find(const struct lru *lru, enum live_kind kind, const char *id);
/* Lends the file, adding an empty one if need be, and counts that as a use. */
struct live_file *lru_use(struct lru *lru, enum live_kind kind, const char *id);
/* Call it after @file has changed in size. */
void lru_weigh(struct lru *lru, struct live_file *file);
void lru_note_followed(struct lru *lru, struct live_file *file);
/* Drops the least recently used until the rest fits. Whoever has one open then gets ESTALE. */
void lru_trim(struct lru *lru);
