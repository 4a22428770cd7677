#include "sandboxes/readahead.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fleet/component.h"

/* The kernel asks for each directory on the way to a file, so one glob can make several walks. */
#define MOST_WALKS 24

/* A reader's progress from sandbox to sandbox, for one pattern. */
struct walk {
	uint64_t key;
	char last_id[NAME_MAX + 1];
	nanos last_served;
	long direction;
	long steps; /* in a row, from neighbour to neighbour */
};

struct readahead {
	/* The directories that were opened last: one in a view, and one at the top of the mount. */
	struct group in_view, at_top;
	const struct group *listed; /* the later of the two */
	nanos listed_at;
	struct index *all;
	struct walk walks[MOST_WALKS];
};

static void stop(void *state)
{
	struct readahead *readahead = state;

	group_release(&readahead->in_view);
	group_release(&readahead->at_top);
	index_unref(readahead->all);
}

const struct component readahead_component = { .size = sizeof(struct readahead), .stop = stop };

void readahead_note_listed(struct tree *tree, const struct group *group, nanos now)
{
	struct readahead *readahead = component_state(tree, &readahead_component);
	struct group *copy = group->prefix_length ? &readahead->in_view : &readahead->at_top;

	group_copy(copy, group);
	readahead->listed = copy;
	readahead->listed_at = now;
}

/* A new walk takes the place of the least recently used. */
static struct walk *walk_for(struct readahead *readahead, const struct pattern *pattern)
{
	struct walk *walk = readahead->walks, *oldest = walk, *end = walk + MOST_WALKS;

	for (; walk < end && walk->key != pattern->key; walk++)
		oldest = walk->last_served < oldest->last_served ? walk : oldest;
	if (walk < end && !(pattern->only_listed && walk->last_served < readahead->listed_at))
		return walk;
	walk = walk < end ? walk : oldest;
	*walk = (struct walk){ .key = pattern->key };
	return walk;
}

/* Returns the distance from @from to @to, if they are neighbours in @group; else 0. */
static long step_in(const struct group *group, const struct pattern *pattern, const char *from,
		    const char *to)
{
	long before = group_place_of(group, from), after = group_place_of(group, to);

	if (before < 0 || after < 0 || labs(after - before) > pattern->longest_step)
		return 0;
	return after - before;
}

/* Counts a step in @direction, or a jump if that is 0. @away is the time that the reader took for
 * each place. Returns how many to fetch ahead. */
static long take_step(struct walk *walk, const struct pattern *pattern, long direction, nanos away)
{
	walk->steps = !direction ? 0 : direction == walk->direction ? walk->steps + 1 : 1;
	walk->direction = direction;

	/* Two neighbours can be chance. From the third on, the window grows with each. But nothing
	 * is fetched that would be old before a reader of this pace gets to it. */
	nanos within_reach = MIN(pattern->lifetime / MAX(away, 1), pattern->most);

	return MIN(pattern->growth * MAX(walk->steps - 1, 0), (long)within_reach);
}

void readahead_note_read(const struct op *op, const struct pattern *pattern, const char *id)
{
	struct readahead *readahead = component_state(op->tree, &readahead_component);
	struct fleet *fleet = fleet_of(op->tree);

	if (op->demand.passive)
		return;
	struct walk *walk = walk_for(readahead, pattern);
	nanos away = op->demand.now - walk->last_served;

	walk->last_served = op->demand.now;
	if (op->demand.repeated || strcmp(walk->last_id, id) == 0)
		return;
	struct group all = { 0 };
	const struct group *groups[] = { &readahead->in_view, &readahead->at_top, &all };
	const struct group *group = NULL;
	long step = 0;

	group_set(&all, index_update(&readahead->all, &ungrouped, fleet->store.shown), "");
	for (size_t i = 0; i < COUNT_OF(groups) && !step; i++) {
		group = groups[i];
		if (!pattern->only_listed || group == readahead->listed)
			step = step_in(group, pattern, walk->last_id, id);
	}
	snprintf(walk->last_id, sizeof(walk->last_id), "%s", id);
	long direction = (step > 0) - (step < 0);
	long ahead = take_step(walk, pattern, direction, away / MAX(labs(step), 1));
	long place = group_place_of(group, id);

	for (long i = 1; i <= ahead; i++) {
		const char *next = group_id_at(group, place + i * direction);

		/* One that has ended since it was listed will not be read. */
		if (next && fleet_has(fleet, next) == fleet_has(fleet, id))
			pattern->prefetch(pattern->context, next, op->demand.now);
	}
	group_release(&all);
}

/* @context is the resource that is being read. */
static void prefetch_resource(void *context, const char *id, nanos now)
{
	const struct resource *read = context;

	resource_prefetch(read->pool, read->type, id, now);
}

void readahead_note_resource(const struct op *op, struct resource *resource, long most)
{
	const struct pattern pattern = {
		.key = (uintptr_t)resource->type,
		.lifetime = resource_lifetime(resource->pool, resource->type),
		.longest_step = 2, /* readers in parallel, as with xargs -P, arrive out of step */
		.growth = 4,
		.most = most,
		.prefetch = prefetch_resource,
		.context = resource,
	};

	if (!op->demand.following)
		readahead_note_read(op, &pattern, resource->item.key);
}
