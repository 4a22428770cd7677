/* Holds the live files that have been fetched, within a memory limit. */
#pragma once
#include <sys/queue.h>

#include "base/content.h"
#include "base/map.h"
#include "cache/freshness.h"
#include "cache/live/log_merge.h"

#define SHELF_LIMIT ((size_t)64 << 20)
/* The most recently used stay whatever their size, so that a reader can finish. */
#define SHELF_SPARED 32
/* So do logs that someone follows, up to this much: tail -f is slow to come back, a grep is quick.
 */
#define SHELF_FOLLOWED_LIMIT (SHELF_LIMIT / 2)

enum live_kind {
	LIVE_LOGS,
	LIVE_DETAIL,
	LIVE_METRICS_LATEST,
	LIVE_METRICS_HISTORY,
	LIVE_KINDS,
};

/* The shelf owns it, and frees it only in shelf_trim() and while it is not being fetched. */
struct live_file {
	TAILQ_ENTRY(live_file) link;
	enum live_kind kind;
	struct freshness freshness;
	struct content *content; /* NULL until fetched */
	struct logbook *logbook; /* of a log */
	size_t cost;
	bool followed;
	char id[];
};

/* It must not move once initialised. */
struct shelf {
	struct map by_id[LIVE_KINDS];
	TAILQ_HEAD(live_files, live_file) by_use; /* latest first */
	size_t count, cost, followed_cost;
};

void shelf_init(struct shelf *shelf);
void shelf_destroy(struct shelf *shelf);

/* Lends the file, or gives NULL. */
struct live_file *shelf_find(const struct shelf *shelf, enum live_kind kind, const char *id);
/* Lends the file, adding an empty one if need be, and counts that as a use. */
struct live_file *shelf_use(struct shelf *shelf, enum live_kind kind, const char *id);
/* Call it after @file has changed in size. */
void shelf_weigh(struct shelf *shelf, struct live_file *file);
void shelf_note_followed(struct shelf *shelf, struct live_file *file);
/* Drops the least recently used until the rest fits. Whoever has one open then gets ESTALE. */
void shelf_trim(struct shelf *shelf);
