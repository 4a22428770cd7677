#include "fs/prefetches.h"

#include <stdlib.h>
#include <string.h>

#include "fs/lookup.h"
#include "fs/reader.h"

#define MOST_PREFETCHES 256

struct prefetch {
	LIST_ENTRY(prefetch) link;
	struct guest *guest;
	struct demand demand;
	bool bytes;
	char path[];
};

/* Tells whether @prefetch has come to its end. */
static bool advance(struct prefetch *prefetch)
{
	struct items *items = &prefetch->guest->items;
	struct demand *demand = &prefetch->demand;
	struct guest_entry found;
	int answer = guest_enter(prefetch->guest, demand);

	if (answer == PENDING && *prefetch->path)
		return false;
	if (answer || prefetch->guest->access.wakeable || !*prefetch->path)
		return true;
	if (!lookup_prefetch(items, prefetch->path, demand->now))
		return !prefetch->bytes || !items->fetching;
	if (prefetch->bytes && !lookup_entry(items, prefetch->path, LONG_AGO, demand, &found))
		reader_prefetch(items, prefetch->path, found.entry, demand->now);
	return true;
}

static void end(struct prefetches *prefetches, struct prefetch *prefetch)
{
	prefetches->count--;
	prefetch->guest->prefetches--;
	LIST_REMOVE(prefetch, link);
	free(prefetch);
}

void prefetches_add(struct prefetches *prefetches, struct guest *guest, const char *path,
		    bool bytes, nanos now)
{
	if (prefetches->count >= MOST_PREFETCHES)
		return;
	struct prefetch *prefetch = xmalloc(sizeof(*prefetch) + strlen(path) + 1);

	*prefetch = (struct prefetch){ .guest = guest, demand_new(now, now), bytes };
	memcpy(prefetch->path, path, strlen(path) + 1);
	LIST_INSERT_HEAD(&prefetches->all, prefetch, link);
	prefetches->count++;
	guest->prefetches++;
	if (advance(prefetch))
		end(prefetches, prefetch);
}

void prefetches_run(struct prefetches *prefetches, nanos now)
{
	for (struct prefetch *prefetch = LIST_FIRST(&prefetches->all), *next; prefetch;
	     prefetch = next) {
		next = LIST_NEXT(prefetch, link);
		demand_repeat(&prefetch->demand, now);
		if (advance(prefetch))
			end(prefetches, prefetch);
	}
}

void prefetches_destroy(struct prefetches *prefetches)
{
	for (struct prefetch *prefetch = LIST_FIRST(&prefetches->all), *next; prefetch;
	     prefetch = next) {
		next = LIST_NEXT(prefetch, link);
		end(prefetches, prefetch);
	}
}
