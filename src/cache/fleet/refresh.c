#include "cache/fleet/refresh.h"

#include <stdlib.h>

#include "cache/fleet/confirmation.h"

/* A sandbox is listed a little after its startedAt. One that is later still is running, and so is
 * found by the next refresh. */
#define HEAD_MARGIN_MICROS 2000000
/* Up to here, one page after another is as quick as splitting, and costs less. */
#define FEW_PAGES 5
#define FEW_SUSPECTS 16

enum stage {
	FIRST_WALK,
	HEAD_WALK,
	SECOND_WALK,
};

struct survey {
	struct survey_plan plan;
	struct survey_result result;
	struct sightings sightings;
	enum stage stage;
	struct walk *walk;
	struct confirmation *confirmation;
	bool detail_fails; /* so that the second walk has the last word */
};

void survey_cancel(struct survey *survey)
{
	if (!survey)
		return;
	walk_cancel(survey->walk);
	confirmation_cancel(survey->confirmation);
	sightings_destroy(&survey->sightings);
	free(survey);
}

static void finish(struct survey *survey, const struct fault *fault, nanos now)
{
	survey->result.fault = fault;
	survey->result.sightings = &survey->sightings;
	survey->plan.on_end(survey->plan.context, &survey->result, now);
	survey_cancel(survey);
}

static bool is_background(const struct survey *survey)
{
	return survey->plan.scope == SCOPE_SETTLED;
}

static void on_row(void *context, cJSON *row, nanos asked)
{
	struct survey *survey = context;

	sightings_add_row(&survey->sightings, row, asked);
}

static void on_walk_end(void *context, const struct walk_result *result, nanos now);

static void walk(struct survey *survey, enum stage stage, enum states states, int64_t since,
		 size_t expected_pages, nanos now)
{
	const struct survey_plan *plan = &survey->plan;
	struct walk_plan walk_plan = {
		.client = plan->client,
		.server = plan->server,
		.filter = plan->store->filter,
		.states = states,
		.since = since,
		.pages_in_a_row = expected_pages <= FEW_PAGES ? FEW_PAGES : 1,
		.width = plan->width,
		.background = is_background(survey),
		.context = survey,
		.on_row = on_row,
		.on_end = on_walk_end,
	};

	survey->stage = stage;
	survey->walk = walk_start(&walk_plan, now);
}

/* A guess at the pages that the server has from @since on, of which we may keep only a part. */
static size_t pages_since(const struct survey *survey, int64_t since)
{
	const struct listing *kept = survey->plan.store->kept;
	uint64_t rows = 0;

	for (size_t i = 0; i < kept->count; i++)
		rows += sandbox_start_micros(kept->sandboxes[i]) >= since;
	if (kept->count && survey->plan.fleet_size > kept->count)
		rows = rows * survey->plan.fleet_size / kept->count;
	return PAGES_FOR((size_t)rows);
}

static void on_confirmation_end(void *context, const struct fault *fault, nanos now);

static void ask_by_id(struct survey *survey, struct suspects *suspects, nanos now)
{
	struct confirmation_plan plan = {
		.client = survey->plan.client,
		.sightings = &survey->sightings,
		.only_running = survey->plan.server->api == API_V1,
		.background = is_background(survey),
		.sampling = survey->stage == SECOND_WALK && suspects->count > FEW_SUSPECTS,
		.context = survey,
		.on_end = on_confirmation_end,
	};

	survey->confirmation = confirmation_start(&plan, suspects, now);
}

/* One reply is not proof. The second opinion is by ID or by another walk, whichever costs less. */
static void confirm(struct survey *survey, nanos now)
{
	struct suspects suspects = { 0 };
	int64_t oldest = INT64_MAX;

	sightings_find_suspects(&survey->sightings, &suspects);
	for (size_t i = 0; i < suspects.count; i++)
		oldest = MIN(oldest, sandbox_start_micros(suspects.items[i]));
	bool walked_twice = survey->stage == SECOND_WALK;
	bool may_walk = !walked_twice && suspects.count > (survey->detail_fails ? 0 : FEW_SUSPECTS);
	size_t pages = may_walk ? pages_since(survey, oldest) : 0;

	if (!suspects.count || (survey->detail_fails && walked_twice))
		finish(survey, NULL, now);
	else if (may_walk && (survey->detail_fails || suspects.count > pages))
		walk(survey, SECOND_WALK, survey->plan.store->states, oldest, pages, now);
	else
		ask_by_id(survey, &suspects, now);
	suspects_clear(&suspects);
}

static void on_confirmation_end(void *context, const struct fault *fault, nanos now)
{
	struct survey *survey = context;

	survey->confirmation = NULL;
	survey->detail_fails = fault != NULL;
	if (fault && survey->plan.overdue)
		confirm(survey, now);
	else
		finish(survey, fault, now);
}

static void on_walk_end(void *context, const struct walk_result *result, nanos now)
{
	struct survey *survey = context;
	const struct survey_plan *plan = &survey->plan;
	bool active = plan->scope == SCOPE_ACTIVE;

	survey->walk = NULL;
	survey->result.pages += result->pages;
	survey->sightings.partial =
		plan->store->states != STATES_ALL || plan->server->api == API_V1;
	if (survey->stage == FIRST_WALK) {
		survey->result.rows = result->rows;
		survey->result.skipped = result->skipped;
	}
	if (survey->stage != SECOND_WALK)
		survey->result.newest = result->newest;

	if (result->fault) {
		finish(survey, result->fault, now);
	} else if (survey->stage == FIRST_WALK && (active || result->pages > 1)) {
		int64_t head = active ? plan->head : result->newest;

		walk(survey, HEAD_WALK, plan->store->states,
		     head == ANY_TIME ? ANY_TIME : head - HEAD_MARGIN_MICROS, 1, now);
	} else {
		confirm(survey, now);
	}
}

static size_t count_active(const struct listing *listing)
{
	size_t count = 0;

	for (size_t i = 0; i < listing->count; i++)
		count += !listing->sandboxes[i]->paused;
	return count;
}

struct survey *survey_start(const struct survey_plan *plan, nanos now)
{
	struct survey *survey = xzalloc(sizeof(*survey));
	struct store *store = plan->store;

	survey->plan = *plan;
	survey->sightings =
		(struct sightings){ .store = store, .scope = plan->scope, .started = now };
	if (plan->scope == SCOPE_ACTIVE)
		walk(survey, FIRST_WALK, STATES_RUNNING, ANY_TIME,
		     PAGES_FOR(count_active(store->kept)), now);
	else
		walk(survey, FIRST_WALK, store->states, ANY_TIME,
		     store->loaded ? PAGES_FOR(plan->fleet_size) : SIZE_MAX, now);
	return survey;
}
