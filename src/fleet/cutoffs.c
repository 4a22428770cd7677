#include "fleet/cutoffs.h"

#include <stdlib.h>

#include "base/alloc.h"

/* We take a replica of the list to be at most this far behind. */
#define LONGEST_LAG (120 * SECOND)
/* A cutoff with this run says that the sandbox does not exist at all. */
#define EVERY_RUN INT64_MAX

struct cutoff {
	int64_t run; /* the startedAt, in microseconds, up to which rows are out of date */
	nanos asked;
	bool seen_to_end;
};

void cutoffs_destroy(struct cutoffs *cutoffs)
{
	string_map_free(&cutoffs->by_id, free);
}

static struct cutoff *add(struct cutoffs *cutoffs, const char *id, int64_t run, nanos asked)
{
	struct string_map *by_id = &cutoffs->by_id;
	struct string_map_entry *entry = string_map_find(by_id, id);

	if (entry)
		string_map_move_last(by_id, entry);
	else
		entry = string_map_put(by_id, id, xzalloc(sizeof(struct cutoff)));
	if (string_map_count(by_id) > MOST_CUTOFFS)
		free(string_map_remove(by_id, by_id->first->key));

	struct cutoff *cutoff = entry->value;

	cutoff->run = run;
	cutoff->asked = MAX(cutoff->asked, asked);
	return cutoff;
}

void cutoffs_add_run(struct cutoffs *cutoffs, const struct sandbox *old, nanos asked)
{
	add(cutoffs, old->id, sandbox_start_micros(old), asked);
}

void cutoffs_add_gone(struct cutoffs *cutoffs, const char *id, nanos asked)
{
	struct cutoff *cutoff = add(cutoffs, id, EVERY_RUN, asked);

	cutoff->seen_to_end = true;
}

void cutoffs_add_unknown(struct cutoffs *cutoffs, const char *id, nanos asked)
{
	add(cutoffs, id, EVERY_RUN, asked);
}

nanos cutoffs_time(const struct cutoffs *cutoffs, const char *id)
{
	const struct cutoff *cutoff = string_map_get(&cutoffs->by_id, id);

	return cutoff ? cutoff->asked : LONG_AGO;
}

/* Lends the cutoff of @id if a replica may still lack it at @time, and otherwise gives NULL. */
static const struct cutoff *find_recent(const struct cutoffs *cutoffs, const char *id, nanos time)
{
	const struct cutoff *cutoff = string_map_get(&cutoffs->by_id, id);

	if (!cutoff || time - cutoff->asked > LONGEST_LAG)
		return NULL;
	return cutoff;
}

bool cutoffs_cover(const struct cutoffs *cutoffs, const struct sandbox *row, nanos asked)
{
	const struct cutoff *cutoff = find_recent(cutoffs, row->id, asked);

	return cutoff && sandbox_start_micros(row) <= cutoff->run;
}

bool cutoffs_say_gone(const struct cutoffs *cutoffs, const char *id, nanos now)
{
	const struct cutoff *cutoff = find_recent(cutoffs, id, now);

	return cutoff && cutoff->seen_to_end;
}
