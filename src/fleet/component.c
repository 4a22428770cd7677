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

static bool is_rate_limited(const struct fleet *fleet)
{
	return refresh_throttle(fleet->running.refresh)->refusals ||
	       refresh_throttle(fleet->paused.set.refresh)->refusals ||
	       refresh_throttle(fleet->paused.sweep)->refusals;
}

/* A 429 that a retry outlasts fails nothing, but it is why the data is old meanwhile. */
static void report_rate_limit(struct fleet *fleet)
{
	struct health *health = &fleet->cache->health;
	struct fault fault;

	if (!is_rate_limited(fleet)) {
		health_clear(health, &fleet->rate_limit);
	} else if (!fleet->rate_limit.fault.code) {
		throttle_explain(&fault, "the API");
		health_report(health, &fleet->rate_limit, &fault);
	}
}

static nanos run(void *fleet, nanos now)
{
	nanos wake = fleet_run(fleet, now);

	report_rate_limit(fleet);
	return wake;
}

/* A server that asks us to wait is there, and the listing will go on when it may. */
static bool is_told_to_wait_long(const struct fleet *fleet)
{
	nanos wait = fleet_held_until(fleet) - freshness_started(fleet->running.freshness);

	return wait > fleet->config->timeout;
}

static int check_access(void *state, struct fault *fault)
{
	const struct fleet *fleet = state;
	const struct fault *failure =
		fleet->aliases.are_known ? &fleet->refreshing.fault : &fleet->aliases.fault;
	bool has_a_page = fleet->server.version != API_AUTO;

	if (failure->code) {
		fault_set(fault, failure->code, "%s: %s", fleet->config->api_url, failure->message);
		return fault->code;
	}
	return has_a_page || is_told_to_wait_long(fleet) ? 0 : PENDING;
}

/* A first listing is under way, or has yet to begin. It is over without the paused if nobody has
 * asked for them. */
static bool is_loading(const struct fleet *fleet)
{
	bool has_read_running = freshness_asked(fleet->running.freshness) != LONG_AGO;

	if (fleet->store.loaded)
		return false;
	return !has_read_running || fleet->paused.set.refresh;
}

/* Returns the age of the oldest set whose readers get old data or an error, or -1 if none does. */
static nanos age_of_stale_data(const struct fleet *fleet, nanos now)
{
	const struct set *sets[] = { &fleet->running, &fleet->paused.set };
	nanos age = -1;

	for (size_t i = 0; i < COUNT_OF(sets); i++)
		if (set_is_stale(sets[i], now))
			age = MAX(age, now - freshness_fetched(sets[i]->freshness));
	return age;
}

static const char *health_word(const struct fleet *fleet, nanos now)
{
	bool is_failing = fleet->running.is_failing || fleet->paused.set.is_failing;
	nanos usable = MAX(fleet->config->max_stale, fleet->config->ttl);
	nanos age = age_of_stale_data(fleet, now);

	if (fleet->aliases.fault.code)
		return "failing";
	if (is_loading(fleet) && !is_failing)
		return "loading";
	if (age < 0)
		return "ok";
	return age < usable ? "stale" : "failing";
}

static cJSON *json_count(size_t count)
{
	return cJSON_CreateNumber((double)count);
}

static size_t rows_so_far(const struct refresh *refresh)
{
	return refresh->passes[0].tally.rows;
}

/* Returns the rows that a sweep, or a listing that has no earlier one to go by, has read so far. It
 * is null if neither is under way. */
static cJSON *json_rows_loaded(const struct fleet *fleet)
{
	const struct refresh *running = fleet->running.refresh;
	const struct refresh *paused = fleet->paused.set.refresh;

	if (fleet->paused.sweep)
		return json_count(rows_so_far(fleet->paused.sweep));
	if (paused && paused->scope == SCOPE_PAUSED_ANEW)
		return json_count(fleet->running.rows + rows_so_far(paused));
	if (running && !fleet->store.loaded)
		return json_count(rows_so_far(running));
	return cJSON_CreateNull();
}

/* These two give null for a value of zero, which means that there is none. */
static cJSON *json_seconds(nanos duration)
{
	return duration ? cJSON_CreateNumber(clock_seconds(duration)) : cJSON_CreateNull();
}

static cJSON *json_date(struct timespec date)
{
	struct buffer text = { 0 };

	if (!date.tv_sec)
		return cJSON_CreateNull();
	timestamp_print(&text, date, 3);

	cJSON *value = cJSON_CreateString(text.data);

	buffer_free(&text);
	return value;
}

static void describe(void *state, cJSON *status, nanos now)
{
	const struct fleet *fleet = state;
	const struct paused *paused = &fleet->paused;
	struct timespec never = { 0 };

	json_set_text(status, "api", api_version_names[fleet->server.version]);
	json_set_text(status, "health", health_word(fleet, now));
	json_set(status, "lastRefresh", json_date(is_loading(fleet) ? never : fleet->refreshed));
	json_set(status, "loaded", json_rows_loaded(fleet));
	json_set(status, "pausedAsOf", json_date(paused->as_of));
	json_set(status, "sandboxes", json_count(fleet->store.shown->count));
	json_set(status, "skipped", json_count(fleet->running.skipped + paused->set.skipped));
	json_set(status, "sweepPeriod", json_seconds(paused_sweep_period(paused)));
	json_set(status, "sweeping", cJSON_CreateBool(paused->sweep != NULL));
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
