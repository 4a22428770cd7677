#include "sandboxes/readahead.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_AHEAD 14
/* Readers in parallel, as with xargs -P, arrive a little out of step. */
#define LONGEST_STEP 2

struct readahead {
	/* As last opened: a directory in a view, and sandboxes/ or gone/. */
	struct group in_view, at_top;
	struct sequence {
		char last_id[NAME_MAX + 1];
		nanos last_served;
		long direction;
		unsigned steps; /* in a row, from neighbour to neighbour */
	} sequences[MOST_LIVE_KINDS];
};

struct readahead *readahead_new(void)
{
	return xzalloc(sizeof(struct readahead));
}

void readahead_note_listed(struct readahead *readahead, const struct group *group)
{
	group_copy(group->prefix_length ? &readahead->in_view : &readahead->at_top, group);
}

void readahead_free(struct readahead *readahead)
{
	group_release(&readahead->in_view);
	group_release(&readahead->at_top);
	free(readahead);
}

/* The direction from @from to @to, if they are neighbours in @group; else 0. */
static long step_in(const struct group *group, const char *from, const char *to)
{
	long before = group_place_of(group, from), after = group_place_of(group, to);

	if (before < 0 || after < 0 || labs(after - before) > LONGEST_STEP)
		return 0;
	return after > before ? 1 : -1;
}

void readahead_note_read(struct tree *tree, unsigned kind, const char *id,
			 const struct demand *demand)
{
	struct readahead *readahead = tree->readahead;
	struct sequence *sequence = &readahead->sequences[kind];
	struct group everything = { 0 };
	nanos away = demand->now - sequence->last_served;

	sequence->last_served = demand->now;
	if (demand->repeated || strcmp(sequence->last_id, id) == 0)
		return;
	group_set(&everything,
		  indexes_get(tree->indexes, &views[VIEW_ALL], cache_listing(tree->cache)), "");
	const struct group *groups[] = { &readahead->in_view, &readahead->at_top, &everything };
	const struct group *group = NULL;
	long direction = 0;

	for (size_t i = 0; i < COUNT_OF(groups) && !direction; i++) {
		group = groups[i];
		direction = step_in(group, sequence->last_id, id);
	}
	sequence->steps = !direction			     ? 0
			  : direction == sequence->direction ? sequence->steps + 1
							     : 1;
	sequence->direction = direction;
	snprintf(sequence->last_id, sizeof(sequence->last_id), "%s", id);

	/* Two neighbours can be chance. From the third on, the window grows with each. But nothing
	 * is fetched that would be old before a reader of this pace gets to it. */
	nanos within_reach = cache_live_lifetime(tree->cache, kind) / MAX(away, 1);
	long ahead = MIN(4 * ((long)sequence->steps - 1), (long)MIN(within_reach, MOST_AHEAD));
	long place = group_place_of(group, id);

	for (long i = 1; i <= ahead; i++) {
		const char *next = group_id_at(group, place + i * direction);

		/* One that has ended since it was listed will not be read. */
		if (next && cache_has(tree->cache, next) == cache_has(tree->cache, id))
			cache_live_prefetch(tree->cache, kind, next, demand->now);
	}
	group_release(&everything);
}
