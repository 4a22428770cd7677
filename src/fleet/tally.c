#include "fleet/tally.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/map.h"
#include "fleet/routes.h"
#include "fleet/sandbox.h"

/* A range ends when a row from beyond it shows up, so its page needs room for that and for a few
 * rows that are new. */
#define ROWS_PER_RANGE (ROWS_PER_PAGE - 5)

/* A server that ignores the state parameter also sends the rows that another pass counts. */
static bool was_asked_for(enum states states, const cJSON *row)
{
	enum states own = json_has_string(row, "state", "paused") ? STATES_PAUSED : STATES_RUNNING;

	return states == STATES_ALL || states == own;
}

void tally_add(struct tally *tally, enum states states, const cJSON *row, int64_t start)
{
	const char *id = sandbox_id_in(row);

	if (start != ANY_TIME)
		VECTOR_PUSH(&tally->starts, start);
	if (!id && json_is_blank(json_get(row, "state"))) {
		tally->skipped_without_state++;
	} else if (!was_asked_for(states, row)) {
		tally->has_other_state = true;
	} else if (!id) {
		tally->skipped++;
	} else {
		uint64_t hash = hash_string(id);

		tally->rows++;
		tally->signature = MAX(tally->signature, hash);
	}
}

/* Whether the server has answered the pass over the paused with the running too. */
static bool repeats_running(const struct tally *paused, const struct tally *running)
{
	if (paused->has_other_state)
		return true;
	if (!running || paused->signature != running->signature)
		return false;
	return paused->skipped_without_state == running->skipped_without_state;
}

size_t tally_skipped(const struct tally *tally)
{
	return tally->skipped + tally->skipped_without_state;
}

size_t tally_skipped_paused(const struct tally *paused, const struct tally *running)
{
	return repeats_running(paused, running) ? paused->skipped : tally_skipped(paused);
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

struct boundaries tally_boundaries(struct tally *tally)
{
	size_t count = tally->starts.count;
	size_t ranges = (count + ROWS_PER_RANGE - 1) / ROWS_PER_RANGE;
	struct boundaries boundaries = { 0 };

	if (count <= ROWS_PER_PAGE)
		return boundaries;
	VECTOR_SORT(&tally->starts, compare_times);
	for (size_t i = 1; i < ranges; i++) {
		int64_t previous = tally->starts.items[(i - 1) * count / ranges];
		int64_t start = tally->starts.items[i * count / ranges];

		if (start > previous)
			VECTOR_PUSH(&boundaries, start);
	}
	return boundaries;
}

void tally_clear(struct tally *tally)
{
	free(tally->starts.items);
	*tally = (struct tally){ 0 };
}
