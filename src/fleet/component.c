#include "fleet/component.h"

#include "base/json.h"
#include "base/timestamp.h"

struct fleet *fleet_of(const struct tree *tree)
{
	return component_state(tree, &fleet_component);
}

static void start(void *fleet, struct tree *tree)
{
	fleet_init(fleet, &tree->cache);
}

static void stop(void *fleet)
{
	fleet_destroy(fleet);
}

static void reload(void *fleet)
{
	fleet_reload(fleet);
}

/* A 429 that a retry outlasts fails nothing, but it is why the data is old meanwhile. */
static nanos run(void *state, nanos now)
{
	struct fleet *fleet = state;
	nanos wake = fleet_run(fleet, now);
	struct fault fault;

	if (!refresh_throttle(fleet->running.refresh)->refusals &&
	    !refresh_throttle(fleet->paused.refresh)->refusals &&
	    !refresh_throttle(fleet->sweep)->refusals) {
		health_clear(&fleet->cache->health, &fleet->rate_limit);
	} else if (!fleet->rate_limit.fault.code) {
		throttle_explain(&fault, "the API");
		health_report(&fleet->cache->health, &fleet->rate_limit, &fault);
	}
	return wake;
}

static int check_access(void *state, struct fault *fault)
{
	const struct fleet *fleet = state;
	const struct fault *failure = &fleet->refreshing.fault;
	/* A server that asks us to wait is there, and the listing will go on when it may. */
	bool held = fleet_held_until(fleet) - freshness_started(fleet->running.freshness) >
		    fleet->config->timeout;

	if (!failure->code)
		return fleet->server.version != API_AUTO || held ? 0 : PENDING;
	fault_set(fault, failure->code, "%s: %s", fleet->config->api_url, failure->message);
	return fault->code;
}

/* Returns the rows that a sweep, or a listing that has no earlier one to go by, has read so far;
 * -1 if neither is under way. */
static double rows_loaded(const struct fleet *fleet)
{
	const struct refresh *running = fleet->running.refresh, *paused = fleet->paused.refresh;

	if (fleet->sweep)
		return (double)fleet->sweep->passes[0].rows;
	if (paused && paused->scope == SCOPE_PAUSED_ANEW)
		return (double)(fleet->running.rows + paused->passes[0].rows);
	return running && !fleet->store.loaded ? (double)running->passes[0].rows : -1;
}

/* A negative @number and a @time of 0 mean that there is none. */
static void set_number(cJSON *status, const char *name, double number)
{
	json_set(status, name, number < 0 ? cJSON_CreateNull() : cJSON_CreateNumber(number));
}

static void set_time(cJSON *status, const char *name, struct timespec time)
{
	struct buffer text = { 0 };

	if (time.tv_sec)
		timestamp_print(&text, time, 3);
	json_set_text(status, name, text.data);
	buffer_free(&text);
}

static void describe(void *state, cJSON *status, nanos now)
{
	const struct fleet *fleet = state;
	nanos sweep_period = fleet_sweep_period(fleet);

	json_set_text(status, "api", api_version_names[fleet->server.version]);
	json_set_text(status, "health", fleet_state(fleet, now));
	set_time(status, "lastRefresh", fleet->refreshed);
	set_number(status, "loaded", rows_loaded(fleet));
	set_time(status, "pausedAsOf", fleet->paused_as_of);
	set_number(status, "sandboxes", (double)fleet->store.shown->count);
	set_number(status, "skipped", (double)(fleet->running.skipped + fleet->paused.skipped));
	set_number(status, "sweepPeriod", sweep_period ? clock_seconds(sweep_period) : -1);
	json_set(status, "sweeping", cJSON_CreateBool(fleet->sweep != NULL));
}

const struct component fleet_component = {
	.size = sizeof(struct fleet),
	.start = start,
	.stop = stop,
	.run = run,
	.reload = reload,
	.check_access = check_access,
	.describe = describe,
};
