#include "fleet/refresh.h"

#include <errno.h>
#include <stdlib.h>

#include "fleet/confirmation.h"

/* A sandbox is listed some time after its startedAt, so the newest are read from this much before
 * the last refresh. */
#define LISTING_DELAY_MICROS 10000000
/* Up to this many suspects are always asked about. */
#define FEW_SUSPECTS 64
/* Under the rate limit, a page takes as long as this many requests by ID. */
#define QUESTIONS_PER_PAGE 8

struct pass {
	enum states states;
	int64_t since;
};

struct refresh {
	struct refresh_plan plan;
	struct refresh_result result;
	struct observations observations;
	VECTOR(struct pass) passes; /* over the list; the first is that of the scope */
	size_t passes_done;
	bool looked_twice, detail_fails;
	struct pager *pager;
	struct confirmation *confirmation;
};

void refresh_cancel(struct refresh *refresh)
{
	if (!refresh)
		return;
	pager_cancel(refresh->pager);
	confirmation_cancel(refresh->confirmation);
	observations_destroy(&refresh->observations);
	free(refresh->result.list.boundaries.items);
	free(refresh->passes.items);
	free(refresh);
}

static void finish(struct refresh *refresh, const struct fault *fault, nanos now)
{
	refresh->result.list.fault = fault;
	refresh->result.observations = &refresh->observations;
	refresh->plan.on_end(refresh->plan.context, &refresh->result, now);
	refresh_cancel(refresh);
}

static void add_pass(struct refresh *refresh, enum states states, int64_t since)
{
	VECTOR_PUSH(&refresh->passes, ((struct pass){ states, since }));
}

static void on_row(void *context, cJSON *row, nanos asked)
{
	struct refresh *refresh = context;

	observations_add_row(&refresh->observations, row, asked);
}

static void on_pass_end(void *context, struct pager_result *result, nanos now);

static void start_pass(struct refresh *refresh, nanos now)
{
	const struct refresh_plan *plan = &refresh->plan;
	const struct pass *pass = &refresh->passes.items[refresh->passes_done];
	struct pager_plan pager_plan = {
		.server = plan->server,
		.states = pass->states,
		.since = pass->since,
		.boundaries = refresh->passes_done ? NULL : plan->boundaries,
		.one_page = !refresh->passes_done && plan->scope == SCOPE_ONE_PAGE,
		.background = plan->background,
		/* These take too many pages to throw away. */
		.patient = plan->background || !plan->store->loaded,
		.context = refresh,
		.on_row = on_row,
		.on_end = on_pass_end,
	};

	refresh->pager = pager_start(&pager_plan, now);
}

static int64_t oldest_start(const struct suspects *suspects)
{
	int64_t oldest = INT64_MAX;

	for (size_t i = 0; i < suspects->count; i++)
		oldest = MIN(oldest, sandbox_start_micros(suspects->items[i]));
	return oldest;
}

static bool are_too_many(const struct refresh *refresh, const struct suspects *suspects)
{
	const struct listing *kept = refresh->plan.store->kept;
	int64_t oldest = oldest_start(suspects);
	size_t paused = 0;

	for (size_t i = 0; suspects->count > FEW_SUSPECTS && i < kept->count; i++)
		paused += kept->sandboxes[i]->paused &&
			  sandbox_start_micros(kept->sandboxes[i]) >= oldest;
	return suspects->count > FEW_SUSPECTS + PAGES_FOR(paused) * QUESTIONS_PER_PAGE;
}

/* The running come last, so that a sandbox that has paused and then resumes is in one of the two.
 */
static void look_again(struct refresh *refresh, int64_t since, nanos now)
{
	enum states states = refresh->plan.store->states;

	refresh->looked_twice = true;
	if (states != STATES_RUNNING && !refresh->observations.only_running)
		add_pass(refresh, STATES_PAUSED, since);
	if (states != STATES_PAUSED || refresh->observations.only_running)
		add_pass(refresh, STATES_RUNNING, ANY_TIME);
	start_pass(refresh, now);
}

static void on_confirmation_end(void *context, const struct fault *fault, nanos now);

static void judge(struct refresh *refresh, nanos now)
{
	struct suspects suspects = { 0 };
	struct confirmation_plan plan = {
		.api = refresh->plan.server->api,
		.observations = &refresh->observations,
		.background = refresh->plan.background,
		.sampling = refresh->looked_twice,
		.context = refresh,
		.on_end = on_confirmation_end,
	};

	observations_find_suspects(&refresh->observations, &suspects);
	if (!suspects.count || (refresh->detail_fails && refresh->looked_twice))
		finish(refresh, NULL, now);
	else if (!refresh->looked_twice &&
		 (refresh->detail_fails || are_too_many(refresh, &suspects)))
		look_again(refresh, oldest_start(&suspects), now);
	else
		refresh->confirmation = confirmation_start(&plan, &suspects, now);
	suspects_clear(&suspects);
}

static void on_confirmation_end(void *context, const struct fault *fault, nanos now)
{
	struct refresh *refresh = context;

	refresh->confirmation = NULL;
	refresh->detail_fails = fault && (refresh->plan.overdue || fault->code == EOPNOTSUPP);
	if (refresh->detail_fails)
		judge(refresh, now);
	else
		finish(refresh, fault, now);
}

static void on_pass_end(void *context, struct pager_result *result, nanos now)
{
	struct refresh *refresh = context;
	struct pager_result *list = &refresh->result.list;

	refresh->pager = NULL;
	refresh->observations.only_running = refresh->plan.server->version == API_V1;
	if (!refresh->passes_done++) {
		*list = *result;
	} else {
		list->pages += result->pages;
		free(result->boundaries.items);
	}
	if (result->fault || result->overflowed)
		finish(refresh, result->fault, now);
	else if (refresh->passes_done < refresh->passes.count)
		start_pass(refresh, now);
	else
		judge(refresh, now);
}

struct refresh *refresh_start(const struct refresh_plan *plan, nanos now)
{
	struct refresh *refresh = xzalloc(sizeof(*refresh));
	int64_t newest = plan->seen_until - LISTING_DELAY_MICROS;
	const struct pass first_passes[] = {
		[SCOPE_ONE_PAGE] = { plan->store->states, ANY_TIME },
		[SCOPE_RUNNING] = { STATES_RUNNING, ANY_TIME },
		[SCOPE_PAUSED] = { STATES_PAUSED, ANY_TIME },
		[SCOPE_NEWEST_PAUSED] = { STATES_PAUSED, newest },
	};

	refresh->plan = *plan;
	refresh->observations = (struct observations){ plan->store, plan->scope, .started = now };
	VECTOR_PUSH(&refresh->passes, first_passes[plan->scope]);
	if (plan->first)
		add_pass(refresh, STATES_ALL, newest);
	start_pass(refresh, now);
	return refresh;
}

const struct throttle *refresh_throttle(const struct refresh *refresh)
{
	static const struct throttle open;

	if (!refresh)
		return &open;
	const struct route *route = refresh->pager ? pager_route(refresh->pager) : &detail_route;

	return e2b_throttle(refresh->plan.server->api, route);
}

size_t refresh_rows_so_far(const struct refresh *refresh)
{
	if (!refresh)
		return 0;
	return refresh->passes_done ? refresh->result.list.rows : pager_rows_so_far(refresh->pager);
}
