#include "sandboxes/readahead.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "fleet/component.h"

/* The kernel asks for each directory on the way to a file, so one glob can make several walks. */
#define MOST_WALKS 24

enum direction {
	BACKWARD = -1,
	JUMP = 0, /* to a sandbox that is no neighbour of the last */
	FORWARD = 1,
};

/* A walk is a reader's progress from sandbox to sandbox, for one pattern. */
struct walk {
	uint64_t key; /* the pattern's */
	char last_id[NAME_MAX + 1];
	nanos last_served;
	enum direction direction;
	long steps; /* from neighbour to neighbour in that direction, without a jump between */
};

/* How a reader has got from one sandbox to the next. */
struct step {
	const struct group *group; /* the directory in which the two are neighbours, or NULL */
	enum direction direction;
	long length; /* in places of that directory */
};

static const struct step jump = { .direction = JUMP };

struct readahead {
	/* The directories that were opened last: one in a view, and one at the top of the mount. */
	struct group in_view, at_top;
	const struct group *listed; /* the later of the two */
	nanos listed_at;
	struct index *all; /* of all sandboxes, for a reader that has not listed any */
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
	bool is_in_view = group->prefix_length > 0;
	struct group *copy = is_in_view ? &readahead->in_view : &readahead->at_top;

	group_copy(copy, group);
	readahead->listed = copy;
	readahead->listed_at = now;
}

static struct walk *begin_walk(struct walk *walk, const struct pattern *pattern)
{
	*walk = (struct walk){ .key = pattern->key };
	return walk;
}

/* Lends the walk for @pattern. A new one takes the place of the least recently used. */
static struct walk *walk_for(struct readahead *readahead, const struct pattern *pattern)
{
	struct walk *oldest = &readahead->walks[0];

	for (size_t i = 0; i < MOST_WALKS; i++) {
		struct walk *walk = &readahead->walks[i];

		if (walk->key == pattern->key) {
			bool has_listed_since = walk->last_served < readahead->listed_at;

			if (pattern->only_listed && has_listed_since)
				return begin_walk(walk, pattern);
			return walk;
		}
		if (walk->last_served < oldest->last_served)
			oldest = walk;
	}
	return begin_walk(oldest, pattern);
}

static struct step step_in(const struct group *group, const struct pattern *pattern,
			   const char *from, const char *to)
{
	long before = group_place_of(group, from);
	long after = group_place_of(group, to);
	long length = labs(after - before);

	if (before < 0 || after < 0 || length > pattern->longest_step)
		return jump;
	return (struct step){
		.group = group,
		.direction = after > before ? FORWARD : BACKWARD,
		.length = length,
	};
}

/* Looks for a directory in which the two different sandboxes @from and @to are neighbours,
 * beginning with the narrowest. */
static struct step find_step(const struct readahead *readahead, const struct group *all,
			     const struct pattern *pattern, const char *from, const char *to)
{
	const struct group *groups[] = { &readahead->in_view, &readahead->at_top, all };

	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		if (pattern->only_listed && groups[i] != readahead->listed)
			continue;

		struct step step = step_in(groups[i], pattern, from, to);

		if (step.direction != JUMP)
			return step;
	}
	return jump;
}

static void count_step(struct walk *walk, enum direction direction, const char *id)
{
	if (direction == JUMP)
		walk->steps = 0;
	else if (direction == walk->direction)
		walk->steps++;
	else
		walk->steps = 1;
	walk->direction = direction;
	snprintf(walk->last_id, sizeof(walk->last_id), "%s", id);
}

/* Two neighbours can be chance. From the third on, more are fetched ahead with each. But nothing is
 * fetched that would be old before the reader gets to it, who takes @pace for each sandbox. */
static long count_ahead(const struct walk *walk, const struct pattern *pattern, nanos pace)
{
	long earned = pattern->growth * MAX(walk->steps - 1, 0);
	nanos within_reach = pattern->lifetime / MAX(pace, 1);

	return (long)MIN(MIN(earned, pattern->most), within_reach);
}

static void fetch_ahead(const struct op *op, const struct pattern *pattern, const char *id,
			struct step step, long count)
{
	const struct fleet *fleet = fleet_of(op->tree);
	long place = group_place_of(step.group, id);

	for (long i = 1; i <= count; i++) {
		const char *next = group_id_at(step.group, place + i * step.direction);

		/* A reader of existing sandboxes will skip one that has ended since it was listed.
		 * In gone/ and templates/, the fleet has none of the names. */
		if (next && fleet_has(fleet, next) == fleet_has(fleet, id))
			pattern->prefetch(pattern->context, next, op->demand.now);
	}
}

void readahead_note_read(const struct op *op, const struct pattern *pattern, const char *id)
{
	if (op->demand.passive)
		return;

	struct readahead *readahead = component_state(op->tree, &readahead_component);
	struct walk *walk = walk_for(readahead, pattern);
	nanos time_away = op->demand.now - walk->last_served;

	walk->last_served = op->demand.now;
	if (op->demand.repeated || strcmp(walk->last_id, id) == 0)
		return;

	struct listing *listing = fleet_of(op->tree)->store.shown;
	struct group all = { 0 };

	group_set(&all, index_update(&readahead->all, &ungrouped, listing), "");

	struct step step = find_step(readahead, &all, pattern, walk->last_id, id);

	count_step(walk, step.direction, id);
	if (walk->steps == 2)
		log_debug("reading ahead after %s, the third neighbour in a row", id);
	if (step.direction != JUMP)
		fetch_ahead(op, pattern, id, step,
			    count_ahead(walk, pattern, time_away / step.length));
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
