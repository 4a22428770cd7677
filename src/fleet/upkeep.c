#include "fleet/upkeep.h"

void upkeep_init(struct upkeep *upkeep, struct fleet *fleet)
{
	*upkeep = (struct upkeep){ fleet, .wanted_since = FOREVER };
}

void upkeep_destroy(struct upkeep *upkeep)
{
	refresh_cancel(upkeep->sweep);
}

void upkeep_read_all(struct upkeep *upkeep)
{
	upkeep->read_all = upkeep->sweep_wanted = true;
}

static void on_sweep_end(void *context, struct refresh_result *result, nanos now)
{
	struct upkeep *upkeep = context;

	upkeep->sweep = NULL;
	if (result->list.fault) {
		upkeep->sweep_retry_at = now + (nanos)(result->list.pages + 5) * SECOND;
		health_report(&upkeep->fleet->cache->health, &upkeep->fleet->sweeping,
			      result->list.fault);
	} else {
		fleet_commit_sweep(upkeep->fleet, result, now);
	}
}

/* Only a refresh makes a sweep due, so an idle mount stays silent. */
static void sweep_if_due(struct upkeep *upkeep, nanos now)
{
	struct fleet *fleet = upkeep->fleet;
	nanos period = fleet_sweep_period(fleet);

	if (upkeep->listings != fleet->listings) {
		nanos due = MAX(fleet->paused.read_whole + period, upkeep->sweep_retry_at);

		/* A new key may be another team's. */
		upkeep->sweep_wanted |= (now >= due && !upkeep->sweep) ||
					upkeep->rotations != fleet->api->rotations;
		upkeep->listings = fleet->listings;
		upkeep->rotations = fleet->api->rotations;
	}
	if (!upkeep->sweep_wanted || upkeep->sweep)
		return;
	struct refresh_plan plan = {
		.server = &fleet->server,
		.store = &fleet->store,
		.scope = SCOPE_PAUSED,
		.background = true,
		.overdue = true,
		.context = upkeep,
		.on_end = on_sweep_end,
	};

	upkeep->sweep_wanted = false;
	upkeep->sweep = period ? refresh_start(&plan, now) : NULL;
}

static nanos poll_time(const struct fleet *fleet, nanos now)
{
	const struct set *sets[] = { &fleet->running, &fleet->paused };
	nanos oldest = FOREVER, allowed = LONG_AGO;

	for (size_t i = 0; i < (fleet_has_paused_set(fleet) ? 2 : 1); i++) {
		const struct freshness *freshness = &sets[i]->freshness;

		if (!fleet->config->poll || freshness->busy)
			return FOREVER;
		oldest = MIN(oldest, MAX(freshness->fetched, freshness->failed));
		allowed = MAX(allowed,
			      MAX(freshness->retry_at, set_throttle(sets[i], now)->scarce_until));
	}
	return MAX(oldest + fleet->config->poll, allowed);
}

/* The demand is that of a readdir with ttl=0. It is repeated for as long as it starts refreshes. */
static void refresh_if_due(struct upkeep *upkeep, nanos now)
{
	struct fleet *fleet = upkeep->fleet;

	if (upkeep->read_all)
		fleet->running.freshness.retry_at = fleet->paused.freshness.retry_at = now;
	if (upkeep->read_all || (upkeep->wanted_since == FOREVER && now >= poll_time(fleet, now)))
		upkeep->wanted_since = now;
	upkeep->read_all = false;
	if (upkeep->wanted_since == FOREVER)
		return;
	struct demand demand = demand_new(upkeep->wanted_since, now);

	demand.strict = true;
	fleet_demand_within(fleet, 0, &demand);
	if (!fleet->running.refresh && !fleet->paused.refresh)
		upkeep->wanted_since = FOREVER;
}

nanos upkeep_run(struct upkeep *upkeep, nanos now)
{
	struct fleet *fleet = upkeep->fleet;

	refresh_if_due(upkeep, now);
	sweep_if_due(upkeep, now);
	/* The rows that a long pass has read may be older than any tombstone. */
	if (!upkeep->sweep && !(fleet->paused.refresh && !fleet->paused.known))
		tombstones_age(&fleet->store.tombstones, now);
	return poll_time(fleet, now);
}
