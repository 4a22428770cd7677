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

struct refresh {
	struct refresh_plan plan;
	struct refresh_result result;
	struct observations observations;
	enum stage stage;
	struct pager *pager;
	struct confirmation *confirmation;
	bool detail_fails; /* so that the second walk has the last word */
};

void refresh_cancel(struct refresh *refresh)
{
	if (!refresh)
		return;
	pager_cancel(refresh->pager);
	confirmation_cancel(refresh->confirmation);
	observations_destroy(&refresh->observations);
	free(refresh);
}

static void finish(struct refresh *refresh, const struct fault *fault, nanos now)
{
	refresh->result.fault = fault;
	refresh->result.observations = &refresh->observations;
	refresh->plan.on_end(refresh->plan.context, &refresh->result, now);
	refresh_cancel(refresh);
}

static bool is_background(const struct refresh *refresh)
{
	return refresh->plan.scope == SCOPE_SETTLED;
}

static void on_row(void *context, cJSON *row, nanos asked)
{
	struct refresh *refresh = context;

	observations_add_row(&refresh->observations, row, asked);
}

static void on_walk_end(void *context, const struct pager_result *result, nanos now);

static void walk(struct refresh *refresh, enum stage stage, enum states states, int64_t since,
		 size_t expected_pages, nanos now)
{
	const struct refresh_plan *plan = &refresh->plan;
	struct pager_plan pager_plan = {
		.api = plan->api,
		.server = plan->server,
		.filter = plan->store->filter,
		.states = states,
		.since = since,
		.pages_in_a_row = expected_pages <= FEW_PAGES ? FEW_PAGES : 1,
		.width = plan->width,
		.background = is_background(refresh),
		.context = refresh,
		.on_row = on_row,
		.on_end = on_walk_end,
	};

	refresh->stage = stage;
	refresh->pager = pager_start(&pager_plan, now);
}

/* A guess at the pages that the server has from @since on, of which we may keep only a part. */
static size_t pages_since(const struct refresh *refresh, int64_t since)
{
	const struct listing *kept = refresh->plan.store->kept;
	uint64_t rows = 0;

	for (size_t i = 0; i < kept->count; i++)
		rows += sandbox_start_micros(kept->sandboxes[i]) >= since;
	if (kept->count && refresh->plan.fleet_size > kept->count)
		rows = rows * refresh->plan.fleet_size / kept->count;
	return PAGES_FOR((size_t)rows);
}

static void on_confirmation_end(void *context, const struct fault *fault, nanos now);

static void ask_by_id(struct refresh *refresh, struct suspects *suspects, nanos now)
{
	struct confirmation_plan plan = {
		.api = refresh->plan.api,
		.observations = &refresh->observations,
		.only_running = refresh->plan.server->api == API_V1,
		.background = is_background(refresh),
		.sampling = refresh->stage == SECOND_WALK && suspects->count > FEW_SUSPECTS,
		.context = refresh,
		.on_end = on_confirmation_end,
	};

	refresh->confirmation = confirmation_start(&plan, suspects, now);
}

/* One reply is not proof. The second opinion is by ID or by another walk, whichever costs less. */
static void confirm(struct refresh *refresh, nanos now)
{
	struct suspects suspects = { 0 };
	int64_t oldest = INT64_MAX;

	observations_find_suspects(&refresh->observations, &suspects);
	for (size_t i = 0; i < suspects.count; i++)
		oldest = MIN(oldest, sandbox_start_micros(suspects.items[i]));
	bool walked_twice = refresh->stage == SECOND_WALK;
	bool may_walk =
		!walked_twice && suspects.count > (refresh->detail_fails ? 0 : FEW_SUSPECTS);
	size_t pages = may_walk ? pages_since(refresh, oldest) : 0;

	if (!suspects.count || (refresh->detail_fails && walked_twice))
		finish(refresh, NULL, now);
	else if (may_walk && (refresh->detail_fails || suspects.count > pages))
		walk(refresh, SECOND_WALK, refresh->plan.store->states, oldest, pages, now);
	else
		ask_by_id(refresh, &suspects, now);
	suspects_clear(&suspects);
}

static void on_confirmation_end(void *context, const struct fault *fault, nanos now)
{
	struct refresh *refresh = context;

	refresh->confirmation = NULL;
	refresh->detail_fails = fault != NULL;
	if (fault && refresh->plan.overdue)
		confirm(refresh, now);
	else
		finish(refresh, fault, now);
}

static void on_walk_end(void *context, const struct pager_result *result, nanos now)
{
	struct refresh *refresh = context;
	const struct refresh_plan *plan = &refresh->plan;
	bool active = plan->scope == SCOPE_ACTIVE;

	refresh->pager = NULL;
	refresh->result.pages += result->pages;
	refresh->observations.partial =
		plan->store->states != STATES_ALL || plan->server->api == API_V1;
	if (refresh->stage == FIRST_WALK) {
		refresh->result.rows = result->rows;
		refresh->result.skipped = result->skipped;
	}
	if (refresh->stage != SECOND_WALK)
		refresh->result.newest = result->newest;

	if (result->fault) {
		finish(refresh, result->fault, now);
	} else if (refresh->stage == FIRST_WALK && (active || result->pages > 1)) {
		int64_t head = active ? plan->head : result->newest;

		walk(refresh, HEAD_WALK, plan->store->states,
		     head == ANY_TIME ? ANY_TIME : head - HEAD_MARGIN_MICROS, 1, now);
	} else {
		confirm(refresh, now);
	}
}

static size_t count_active(const struct listing *listing)
{
	size_t count = 0;

	for (size_t i = 0; i < listing->count; i++)
		count += !listing->sandboxes[i]->paused;
	return count;
}

struct refresh *refresh_start(const struct refresh_plan *plan, nanos now)
{
	struct refresh *refresh = xzalloc(sizeof(*refresh));
	struct store *store = plan->store;

	refresh->plan = *plan;
	refresh->observations =
		(struct observations){ .store = store, .scope = plan->scope, .started = now };
	if (plan->scope == SCOPE_ACTIVE)
		walk(refresh, FIRST_WALK, STATES_RUNNING, ANY_TIME,
		     PAGES_FOR(count_active(store->kept)), now);
	else
		walk(refresh, FIRST_WALK, store->states, ANY_TIME,
		     store->loaded ? PAGES_FOR(plan->fleet_size) : SIZE_MAX, now);
	return refresh;
}
