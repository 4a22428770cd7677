#include "fs/lookup.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* A listing costs a sandbox about as much as one Stat for each of this many entries. */
#define ENTRIES_PER_STAT 100

static struct want want_for(enum envd_call call, const char *path, nanos after)
{
	return (struct want){ { call, .path = path }, .after = after };
}

struct item *lookup_parent(const struct items *items, const char *path)
{
	const char *slash = strrchr(path, '/');
	char directory[PATH_MAX];

	if (!slash)
		return NULL;
	snprintf(directory, sizeof(directory), "%.*s", (int)(slash - path), path);
	struct want want = want_for(ENVD_LIST, directory, LONG_AGO);
	struct item *item = items_find(items, &want);

	return item && item->result.listing ? item : NULL;
}

int lookup_listing(struct items *items, const char *path, struct demand *demand,
		   struct envd_listing **listing)
{
	struct want want = want_for(ENVD_LIST, path, LONG_AGO);
	struct item *item;
	int answer = items_demand(items, &want, demand, &item);

	*listing = item->result.listing;
	return answer;
}

/* A reader who goes from name to name in an old listing is served best by a new one. A reader who
 * follows one file is not. */
static bool is_worth_renewing(struct item *parent, const char *name)
{
	parent->misses += parent->last_miss != hash_string(name);
	parent->last_miss = hash_string(name);
	return parent->misses >= 2 + parent->result.listing->count / ENTRIES_PER_STAT;
}

static int take(const struct item *item, const struct envd_entry *entry, struct guest_entry *found)
{
	*found = (struct guest_entry){ entry, item->freshness.fetched };
	return entry ? 0 : ENOENT;
}

int lookup_entry(struct items *items, const char *path, nanos after, struct demand *demand,
		 struct guest_entry *found)
{
	const char *name = strrchr(path, '/') + 1;
	struct want stat = want_for(ENVD_STAT, path, after);
	struct item *item = items_find(items, &stat), *parent = lookup_parent(items, path);

	if (item_is_fresh(item, demand))
		after = MAX(after, item->freshness.asked);
	if (parent && parent->freshness.asked >= after &&
	    (item_is_fresh(parent, demand) ||
	     (!demand->passive && is_worth_renewing(parent, name)))) {
		struct envd_listing *listing;
		int answer = lookup_listing(items, parent->path, demand, &listing);

		if (answer == PENDING)
			return PENDING;
		if (!answer)
			return take(parent, envd_listing_find(listing, name), found);
	}
	if (demand->passive)
		return PENDING;
	int answer = items_demand(items, &stat, demand, &item);

	return answer ? answer : take(item, item->result.listing->entries, found);
}

bool lookup_prefetch(struct items *items, const char *path, nanos now)
{
	struct want stat = want_for(ENVD_STAT, path, LONG_AGO);
	struct demand demand = demand_new(now, now);

	if (item_is_fresh(lookup_parent(items, path), &demand))
		return true;
	items_prefetch(items, &stat, now);
	return item_is_fresh(items_find(items, &stat), &demand);
}
