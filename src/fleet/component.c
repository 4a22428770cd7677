#include "fleet/component.h"

#include "base/json.h"
#include "base/timestamp.h"
#include "fleet/upkeep.h"

struct state {
	struct fleet fleet;
	struct upkeep upkeep;
};

struct fleet *fleet_of(const struct tree *tree)
{
	return &((struct state *)component_state(tree, &fleet_component))->fleet;
}

static void start(void *context, struct tree *tree)
{
	struct state *state = context;

	fleet_init(&state->fleet, &tree->cache);
	upkeep_init(&state->upkeep, &state->fleet);
}

static void stop(void *context)
{
	struct state *state = context;

	upkeep_destroy(&state->upkeep);
	fleet_destroy(&state->fleet);
}

/* A 429 that a retry outlasts fails nothing, but it is why the data is old meanwhile. */
static void watch_rate_limit(struct fleet *fleet, const struct refresh *sweep)
{
	struct fault fault;

	if (!refresh_throttle(fleet->running.refresh)->refusals &&
	    !refresh_throttle(fleet->paused.refresh)->refusals &&
	    !refresh_throttle(sweep)->refusals) {
		health_clear(&fleet->cache->health, &fleet->rate_limit);
	} else if (!fleet->rate_limit.fault.code) {
		throttle_explain(&fault, "the API");
		health_report(&fleet->cache->health, &fleet->rate_limit, &fault);
	}
}

static nanos run(void *context, nanos now)
{
	struct state *state = context;

	watch_rate_limit(&state->fleet, state->upkeep.sweep);
	gone_exclude(&state->fleet.gone, state->fleet.store.kept);
	return upkeep_run(&state->upkeep, now);
}

static void reload(void *state)
{
	upkeep_read_all(&((struct state *)state)->upkeep);
}

static int check_access(void *state, struct fault *fault)
{
	const struct fleet *fleet = &((struct state *)state)->fleet;
	const struct fault *failure = &fleet->refreshing.fault;
	/* A server that asks us to wait is there, and the listing will go on when it may. */
	bool held =
		fleet_held_until(fleet) - fleet->running.freshness.started > fleet->config->timeout;

	if (!failure->code)
		return fleet->server.version != API_AUTO || held ? 0 : PENDING;
	fault_set(fault, failure->code, "%s: %s", fleet->config->api_url, failure->message);
	return fault->code;
}

/* Returns the rows that a first listing or a sweep has read so far; -1 if neither is under way. */
static long rows_loaded(const struct upkeep *upkeep)
{
	const struct fleet *fleet = upkeep->fleet;

	if (upkeep->sweep)
		return (long)refresh_rows_so_far(upkeep->sweep);
	if (fleet->store.loaded || !(fleet->running.refresh || fleet->paused.refresh))
		return -1;
	size_t running = MAX(fleet->running.rows, refresh_rows_so_far(fleet->running.refresh));

	return (long)(running + refresh_rows_so_far(fleet->paused.refresh));
}

static void describe(void *context, cJSON *status, nanos now)
{
	const struct state *state = context;
	const struct fleet *fleet = &state->fleet;
	long loaded = rows_loaded(&state->upkeep);
	nanos sweep_period = fleet_sweep_period(fleet);
	struct buffer refreshed = { 0 };

	if (fleet->refreshed.tv_sec)
		timestamp_print(&refreshed, fleet->refreshed, 3);
	json_set_text(status, "api", api_version_names[fleet->server.version]);
	json_set_text(status, "health", fleet_state(fleet, now));
	json_set_text(status, "lastRefresh", refreshed.data);
	json_set(status, "loaded",
		 loaded < 0 ? cJSON_CreateNull() : cJSON_CreateNumber((double)loaded));
	json_set(status, "sandboxes", cJSON_CreateNumber((double)fleet->store.shown->count));
	json_set(status, "skipped",
		 cJSON_CreateNumber((double)(fleet->running.skipped + fleet->paused.skipped)));
	json_set(status, "sweepPeriod",
		 sweep_period ? cJSON_CreateNumber(clock_seconds(sweep_period))
			      : cJSON_CreateNull());
	json_set(status, "sweeping", cJSON_CreateBool(state->upkeep.sweep != NULL));
	buffer_free(&refreshed);
}

const struct component fleet_component = {
	.size = sizeof(struct state),
	.start = start,
	.stop = stop,
	.run = run,
	.reload = reload,
	.check_access = check_access,
	.describe = describe,
};
