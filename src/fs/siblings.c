#include "fs/siblings.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "fs/lookup.h"
#include "fs/reader.h"

#define AHEAD_PER_STEP 4
#define LONGEST_STREAK 8
#define STREAK_MEMORY (5 * SECOND)

/* The place of the last part of @path in the listing of its @parent; past the end if it is not
 * there. */
static size_t place_in(const struct item *parent, const char *path)
{
	const struct envd_listing *listing = parent->result.listing;
	const struct envd_entry *entry = envd_listing_find(listing, strrchr(path, '/') + 1);

	return entry ? (size_t)(entry - listing->entries) : listing->count;
}

static bool has_bytes(const struct envd_entry *entry)
{
	return S_ISREG(entry->mode) && entry->size;
}

/* Whether no file with anything to read lies from @first up to @end. */
static bool skips_nothing(const struct envd_listing *listing, size_t first, size_t end)
{
	while (first < end && !has_bytes(&listing->entries[first]))
		first++;
	return first == end;
}

static bool prefetch(struct items *items, const struct item *parent, size_t place, nanos now)
{
	const struct envd_entry *entry = &parent->result.listing->entries[place];
	char path[PATH_MAX];
	struct want listing = { { ENVD_LIST, .path = path }, .after = LONG_AGO };

	if (snprintf(path, sizeof(path), "%s/%s", parent->path, entry->name) >= PATH_MAX)
		return true;
	return S_ISDIR(entry->mode) ? items_prefetch(items, &listing, now)
				    : reader_prefetch(items, path, entry, now);
}

static void prefetch_next_directory(struct items *items, const char *directory, nanos now)
{
	const struct item *parent = lookup_parent(items, directory);
	size_t next = parent ? place_in(parent, directory) + 1 : 0;

	if (parent && next < parent->result.listing->count &&
	    S_ISDIR(parent->result.listing->entries[next].mode))
		prefetch(items, parent, next, now);
}

/* Any reader may open the first file of a directory, so that shortens a streak without ending it.
 */
static void update_streak(struct siblings *siblings, struct item *parent, size_t place, nanos now)
{
	const struct envd_listing *listing = parent->result.listing;
	unsigned streak = now - siblings->latest < STREAK_MEMORY ? siblings->streak : 0;

	if (skips_nothing(listing, 0, place))
		streak -= streak > 0;
	else if (skips_nothing(listing, parent->next_read, place))
		streak = MIN(streak + 1, LONGEST_STREAK);
	else if (place + 1 != parent->next_read)
		streak = 0;
	*siblings = (struct siblings){ streak, now };
	parent->next_read = place + 1;
}

void siblings_note_read(struct siblings *siblings, struct items *items, const char *path, nanos now)
{
	struct item *parent = lookup_parent(items, path);
	struct demand demand = demand_new(now, now);
	size_t count = parent ? parent->result.listing->count : 0;
	size_t place = parent ? place_in(parent, path) : 0;

	if (place == count)
		return;
	update_streak(siblings, parent, place, now);
	size_t end = place + 1 + (size_t)AHEAD_PER_STEP * siblings->streak;

	/* Only a fresh entry can say that a file is a regular one. */
	if (!item_is_fresh(parent, &demand))
		return;
	while (++place < MIN(end, count))
		if (!prefetch(items, parent, place, now))
			return;
	if (end > count && siblings->streak >= LONGEST_STREAK / 2)
		prefetch_next_directory(items, parent->path, now);
}
