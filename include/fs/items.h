/* The replies of sandboxes, and the requests for them that are under way. An item is the
 * result of one query. All sandboxes share one memory limit, and one budget for reading ahead. */
#pragma once
#include <sys/queue.h>

#include "base/map.h"
#include "cache/freshness.h"
#include "fs/envd.h"

#define ITEMS_LIMIT ((size_t)64 << 20)
/* The most that the requests which nobody waits for yet can bring in together. */
#define ITEMS_AHEAD_LIMIT ((size_t)64 << 20)

/* What is asked for. */
struct want {
	struct envd_query query;
	uint64_t version; /* of the file, for a range. A range never gets too old by itself. */
	nanos after;	  /* a reply to an earlier request does not count */
};

/* Others may read it, until the next call that is not items_find(), items_demand() or
 * items_prefetch(). */
struct item {
	struct freshness freshness;
	struct envd_result result; /* all zeroes while it is not fetched, or if there is no file */
	/* How readers use a listing. Its next version starts with no misses. */
	unsigned misses;
	uint64_t last_miss; /* the hash of a name */
	size_t next_read;   /* the place after the file that was read last */

	/* The rest is the module's own. */
	TAILQ_ENTRY(item) by_use;
	LIST_ENTRY(item) by_sandbox;
	struct items *items;
	struct request *request;
	struct want want;
	size_t cost, reserved;
	bool prefetched; /* it was fetched ahead, and nobody has asked for it since */
	char path[];
};

/* It must not move once initialised. */
struct item_pool {
	nanos ttl;
	nanos lifetime; /* how long a reply counts as fresh: .ttl, but at least a MOMENT */
	struct map by_want;
	TAILQ_HEAD(item_queue, item) by_use; /* latest first */
	size_t cost, reserved;
};

/* The items of one sandbox. All zeroes but the two pointers is empty. */
struct items {
	struct item_pool *pool;
	struct envd *envd;
	LIST_HEAD(, item) all;
	unsigned fetching;
	struct fault fault; /* of the latest fetch that failed */
};

void item_pool_init(struct item_pool *pool, nanos ttl);
/* Drops the least recently used until the rest fits. */
void item_pool_trim(struct item_pool *pool);
/* Every sandbox's items must have been cleared. */
void item_pool_destroy(struct item_pool *pool);

/* Lends the item for @want, however old, or gives NULL. */
struct item *items_find(const struct items *items, const struct want *want);
/* Fetches if need be. Returns PENDING, an errno, or 0; in any case *@found is on loan. */
int items_demand(struct items *items, const struct want *want, struct demand *demand,
		 struct item **found);
/* Fetches what will probably be needed soon. False if there is no room for that now. */
bool items_prefetch(struct items *items, const struct want *want, nanos now);
/* Whether @item, which may be NULL, can answer @demand without a fetch. */
bool item_is_fresh(const struct item *item, const struct demand *demand);

/* Both cancel what is being fetched. */
void item_drop(struct item *item);
void items_clear(struct items *items);
