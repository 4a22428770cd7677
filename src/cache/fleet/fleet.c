#include "cache/fleet/fleet.h"

#include <errno.h>
#include <string.h>

#include "base/timestamp.h"

/* Half of what is allowed, so that a refresh never queues behind a sweep. */
static const unsigned sweep_width = PAGER_MOST_RANGES / 2;

void fleet_init(struct fleet *fleet, const struct config *config, struct e2b *api,
		struct health *health)
{
	*fleet = (struct fleet){
		.config = config,
		.api = api,
		.health = health,
		.server = { .api = config->api, .api_is_certain = config->api != API_AUTO },
		.freshness = FRESHNESS_NONE,
	};
	store_init(&fleet->store, &config->filter);
}

void fleet_destroy(struct fleet *fleet)
{
	refresh_cancel(fleet->refresh);
	refresh_cancel(fleet->sweep);
	store_destroy(&fleet->store);
}

static bool is_large(const struct fleet *fleet)
{
	return fleet->size > LARGE_FLEET && fleet->store.states == STATES_ALL &&
	       fleet->server.api == API_V2;
}

nanos fleet_sweep_period(const struct fleet *fleet)
{
	return is_large(fleet) ? (nanos)PAGES_FOR(fleet->size) * SECOND : 0;
}

/* The store has the exact size, unless it keeps only a part of what the server lists. */
static bool keeps_all(const struct fleet *fleet)
{
	const struct filter *filter = &fleet->config->filter;

	return !filter->template && !filter->metadata.count && filter->states == STATES_ALL;
}

static void note_full_walk(struct fleet *fleet, const struct refresh_result *result, nanos now)
{
	fleet->size = keeps_all(fleet) ? fleet->store.kept->count : result->rows;
	fleet->skipped = result->skipped;
	fleet->sweep_due = now + fleet_sweep_period(fleet);
	if (fleet->size > LARGE_FLEET && fleet->store.states == STATES_PAUSED)
		store_keep_all_states(&fleet->store);
	health_clear(fleet->health, ACTIVITY_SWEEP);
}

/* "No such sandbox" and "no such route" would mislead as the errno of a listing. */
static int errno_for(const struct fault *fault)
{
	return fault->code == ENOENT || fault->code == EOPNOTSUPP ? EIO : fault->code;
}

/* Longer than a reader or the poll option leaves between two refreshes. */
static bool was_unobserved(const struct fleet *fleet)
{
	nanos usual = MAX(fleet->config->ttl, fleet->config->poll) + SECOND;

	return fleet->freshness.started - fleet->freshness.fetched > 2 * usual;
}

static void on_refresh_end(void *context, const struct refresh_result *result, nanos now)
{
	struct fleet *fleet = context;

	fleet->refresh = NULL;
	if (result->fault) {
		/* A walk that fails near its end must not be repeated at full speed. */
		nanos rest = (nanos)result->pages * SECOND / 10;

		freshness_fail(&fleet->freshness, errno_for(result->fault), rest, now);
		health_report(fleet->health, ACTIVITY_REFRESH, result->fault);
		return;
	}
	if (was_unobserved(fleet))
		store_note_gap(&fleet->store);
	observations_commit(result->observations);
	store_note_loaded(&fleet->store);
	fleet->head = result->newest;
	fleet->refreshed = timestamp_now();
	if (fleet->refresh_scope == SCOPE_ALL)
		note_full_walk(fleet, result, now);
	else if (keeps_all(fleet))
		fleet->size = fleet->store.kept->count;
	freshness_succeed(&fleet->freshness, now);
	health_clear(fleet->health, ACTIVITY_REFRESH);
	health_clear(fleet->health, ACTIVITY_PROBE);

	/* Only use begins a sweep. A new key may be another team's. */
	unsigned rotations = fleet->api->rotations;

	if (is_large(fleet) &&
	    ((now >= fleet->sweep_due && !fleet->sweep) || rotations != fleet->rotations))
		fleet->full_read_wanted = true;
	fleet->rotations = rotations;
}

static void on_sweep_end(void *context, const struct refresh_result *result, nanos now)
{
	struct fleet *fleet = context;

	fleet->sweep = NULL;
	if (result->fault) {
		fleet->sweep_due = now + (nanos)(result->pages + 5) * SECOND;
		health_report(fleet->health, ACTIVITY_SWEEP, result->fault);
		return;
	}
	observations_commit(result->observations);
	note_full_walk(fleet, result, now);
}

static struct refresh *start_scope(struct fleet *fleet, enum scope scope, nanos now)
{
	bool sweep = scope == SCOPE_SETTLED;
	struct refresh_plan plan = {
		.api = fleet->api,
		.server = &fleet->server,
		.store = &fleet->store,
		.scope = scope,
		.fleet_size = fleet->size,
		.head = fleet->head,
		.width = sweep ? &sweep_width : &fleet->refresh_width,
		.overdue = sweep || now - fleet->freshness.fetched >=
					    MIN(fleet->config->max_stale, FAILURE_MEMORY) / 2,
		.context = fleet,
		.on_end = sweep ? on_sweep_end : on_refresh_end,
	};

	return refresh_start(&plan, now);
}

/* A refresh that nobody waits for takes one page at a time, which costs the fewest requests. */
static void start_refresh(struct fleet *fleet, nanos now)
{
	freshness_begin(&fleet->freshness, now);
	fleet->refresh_scope = is_large(fleet) ? SCOPE_ACTIVE : SCOPE_ALL;
	fleet->refresh_width = fleet->store.loaded ? 1 : PAGER_MOST_RANGES;
	fleet->refresh = start_scope(fleet, fleet->refresh_scope, now);
}

int fleet_demand(struct fleet *fleet, struct demand *demand)
{
	const struct throttle *throttle = &fleet->api->lanes[ROUTE_LIST].throttle;
	struct policy policy = {
		.ttl = fleet->config->ttl,
		.max_stale = fleet->config->max_stale,
		.ahead = demand->now >= throttle->scarce_until,
		.held = demand->now < throttle->closed_until,
	};

	if (freshness_is_due(&fleet->freshness, &policy, demand))
		start_refresh(fleet, demand->now);
	int answer = freshness_answer(&fleet->freshness, &policy, demand);

	if (answer == PENDING)
		fleet->refresh_width = PAGER_MOST_RANGES - (fleet->sweep ? sweep_width : 0);
	return answer;
}

void fleet_read_all(struct fleet *fleet)
{
	fleet->full_read_wanted = true;
}

static void start_full_read(struct fleet *fleet, nanos now)
{
	bool large = is_large(fleet);

	if (large ? fleet->sweep : fleet->refresh)
		return;
	fleet->full_read_wanted = false;
	if (large)
		fleet->sweep = start_scope(fleet, SCOPE_SETTLED, now);
	else
		start_refresh(fleet, now);
}

nanos fleet_run(struct fleet *fleet, nanos now)
{
	const struct freshness *freshness = &fleet->freshness;

	if (fleet->full_read_wanted)
		start_full_read(fleet, now);
	if (!fleet->config->poll || freshness->busy)
		return FOREVER;
	nanos due = MAX(freshness->fetched, freshness->failed) + fleet->config->poll;

	due = MAX(due,
		  MAX(freshness->retry_at, fleet->api->lanes[ROUTE_LIST].throttle.scarce_until));
	if (now < due)
		return due;
	start_refresh(fleet, now);
	return FOREVER;
}

void fleet_learn(struct fleet *fleet, const char *id, struct reply *reply)
{
	const char *told = sandbox_id_in(reply->body);
	struct finding finding = { id, .filtered = told != NULL, .asked = reply->asked };

	if (told ? strcmp(told, id) != 0 : reply->fault.code != ENOENT)
		return;
	struct sandbox *sandbox = told ? store_read_detail(&fleet->store, reply->body,
							   listing_find(fleet->store.kept, id))
				       : NULL;

	/* The v1 route would not list a paused one, and so it would be gone at the next refresh. */
	if (sandbox && !(sandbox->paused && fleet->server.api == API_V1))
		finding.sandbox = sandbox;
	store_commit(&fleet->store, &finding, 1);
	sandbox_unref(sandbox);
}

int fleet_access(const struct fleet *fleet, struct fault *fault)
{
	const struct fault *failure = &fleet->health->faults[ACTIVITY_REFRESH];

	if (!failure->code)
		return fleet->server.has_answered ? 0 : PENDING;
	fault_set(fault, failure->code, "%s: %s", fleet->config->api_url, failure->message);
	return fault->code;
}

const char *fleet_state(const struct fleet *fleet, nanos now)
{
	const struct freshness *freshness = &fleet->freshness;
	bool held = freshness->busy && now < fleet->api->lanes[ROUTE_LIST].throttle.closed_until;
	nanos usable = MAX(fleet->config->max_stale, fleet->config->ttl);

	if (!freshness->failures && !(held && fleet->store.loaded))
		return fleet->store.loaded ? "ok" : "loading";
	return now - freshness->fetched < usable ? "stale" : "failing";
}
