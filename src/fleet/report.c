#include "fleet/report.h"

static nanos held_until(const struct fleet *fleet)
{
	return MAX(refresh_throttle(fleet->running.refresh)->closed_until,
		   refresh_throttle(fleet->paused.refresh)->closed_until);
}

int fleet_access(const struct fleet *fleet, struct fault *fault)
{
	const struct fault *failure = &fleet->health->faults[ACTIVITY_REFRESH];
	/* A server that asks us to wait is there, and the listing will go on when it may. */
	bool held = held_until(fleet) - fleet->running.freshness.started > fleet->config->timeout;

	if (!failure->code)
		return fleet->server.version != API_AUTO || held ? 0 : PENDING;
	fault_set(fault, failure->code, "%s: %s", fleet->config->api_url, failure->message);
	return fault->code;
}

const char *fleet_state(const struct fleet *fleet, nanos now)
{
	const struct freshness *running = &fleet->running.freshness,
			       *paused = &fleet->paused.freshness;
	nanos usable = MAX(fleet->config->max_stale, fleet->config->ttl);
	bool held = fleet->store.loaded && now < held_until(fleet);

	if (!running->failures && !paused->failures && !held)
		return fleet->store.loaded ? "ok" : "loading";
	bool two_sets = paused->failures || paused->busy;
	nanos fetched = two_sets ? MIN(running->fetched, paused->fetched) : running->fetched;

	return now - fetched < usable ? "stale" : "failing";
}

long fleet_progress(const struct upkeep *upkeep)
{
	const struct fleet *fleet = upkeep->fleet;

	if (upkeep->sweep)
		return (long)refresh_rows_so_far(upkeep->sweep);
	if (fleet->store.loaded || !(fleet->running.refresh || fleet->paused.refresh))
		return -1;
	size_t running = MAX(fleet->running.rows, refresh_rows_so_far(fleet->running.refresh));

	return (long)(running + refresh_rows_so_far(fleet->paused.refresh));
}

bool fleet_is_refused(const struct upkeep *upkeep)
{
	const struct fleet *fleet = upkeep->fleet;

	return refresh_throttle(fleet->running.refresh)->refusals ||
	       refresh_throttle(fleet->paused.refresh)->refusals ||
	       refresh_throttle(upkeep->sweep)->refusals;
}
