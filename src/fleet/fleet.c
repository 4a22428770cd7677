#include "fleet/fleet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/timestamp.h"

/* Past this many sandboxes, reading all the paused at each refresh would take too much of the
 * team's rate limit. */
#define LARGE_FLEET 1200
/* Refreshes that no reader waits for yet take at most this many pages a second. */
#define EARLY_PAGES_A_SECOND 5
/* Enough for the details of several thousand sandboxes. */
#define DETAILS_LIMIT ((size_t)8 << 20)

static void destroy_set(struct set *set)
{
	refresh_free(set->refresh);
	free(set->boundaries.items);
	free(set->freshness);
}

static void reset_set(struct set *set)
{
	destroy_set(set);
	*set = (struct set){ .freshness = freshness_new(), .covered = LONG_AGO };
}

static void forget_paused(struct fleet *fleet)
{
	reset_set(&fleet->paused);
	refresh_free(fleet->sweep);
	fleet->sweep = NULL;
	fleet->paused_known = false;
}

void fleet_init(struct fleet *fleet, struct cache *cache)
{
	*fleet = (struct fleet){ cache->config, cache->api, cache, .server = { .api = cache->api },
				 .polled = FOREVER };
	reset_set(&fleet->running);
	reset_set(&fleet->paused);
	store_init(&fleet->store, &cache->config->filter);
	pool_init(&fleet->details, cache, DETAILS_LIMIT, fleet);
	health_add(&cache->health, &fleet->refreshing);
	health_add(&cache->health, &fleet->rate_limit);
	health_add(&cache->health, &fleet->sweeping);
	doubts_init(&fleet->doubts, cache, &fleet->store);
}

void fleet_destroy(struct fleet *fleet)
{
	pool_destroy(&fleet->details);
	destroy_set(&fleet->running);
	destroy_set(&fleet->paused);
	refresh_free(fleet->sweep);
	doubts_destroy(&fleet->doubts);
	store_destroy(&fleet->store);
}

static bool has_paused_set(const struct fleet *fleet)
{
	return fleet->divided && fleet->store.states == STATES_ALL;
}

/* The period is a second for each page of the list. The store has the latest count of its rows,
 * unless a filter hides some. */
nanos fleet_sweep_period(const struct fleet *fleet)
{
	const struct filter *filter = &fleet->config->filter;
	size_t rows = filter_may_hide_rows(filter) || filter->states != STATES_ALL
			      ? fleet->running.rows + fleet->paused.rows
			      : fleet->store.shown->count;

	return fleet->paused_known && rows > LARGE_FLEET ? (nanos)PAGES_FOR(rows) * SECOND : 0;
}

/* Returns when the paused become too old to be served. That is never while each refresh reads them
 * all, as the freshness of their set then decides. However long a reading took, it stays usable for
 * ttl after its end. */
static nanos paused_expiry(const struct fleet *fleet)
{
	nanos period = fleet_sweep_period(fleet);

	if (!has_paused_set(fleet) || !fleet->paused_known ||
	    (!period && freshness_asked(fleet->paused.freshness) <= fleet->paused_began))
		return FOREVER;
	return MAX(fleet->paused_began + MAX(fleet->config->max_stale, period + period / 2),
		   fleet->paused_ended + MAX(fleet->config->ttl, SECOND));
}

bool fleet_paused_are_unknown(const struct fleet *fleet, nanos now)
{
	return has_paused_set(fleet) && (!fleet->paused_known || now >= paused_expiry(fleet));
}

static enum scope next_scope(const struct fleet *fleet, const struct set *set)
{
	if (set == &fleet->running)
		return fleet->divided ? SCOPE_RUNNING : SCOPE_ONE_PAGE;
	if (!fleet->paused_known)
		return SCOPE_PAUSED_ANEW;
	return fleet_sweep_period(fleet) ? SCOPE_NEWEST_PAUSED : SCOPE_PAUSED;
}

/* A new sandbox that pauses between the requests for the two sets is in neither reply. So the
 * newest paused are read back to the refresh before the last. */
static void start_refresh(struct fleet *fleet, struct set *set, nanos now)
{
	enum scope scope = next_scope(fleet, set);
	nanos usual = MAX(fleet->config->ttl, fleet->config->poll) + SECOND;
	nanos seen = fleet->paused_known ? MIN(fleet->running.covered, fleet->paused.covered)
					 : freshness_asked(fleet->running.freshness);

	if (now - fleet->observed > 2 * usual)
		fleet->store.gap_due = true;
	set->lost_time = queue_lost_time(fleet->api->queue);
	set->refresh = refresh_start(
		&fleet->server, &fleet->doubts, scope,
		scope == SCOPE_RUNNING || scope == SCOPE_PAUSED ? &set->boundaries : NULL,
		timestamp_to_micros(e2b_time(fleet->api, seen)), now);
}

static void note_whole_reading(struct fleet *fleet, struct set *set, struct refresh *refresh,
			       nanos now)
{
	free(set->boundaries.items);
	set->boundaries = pager_boundaries(&refresh->passes[0]);
	set->rows = refresh->passes[0].rows;
	set->skipped = refresh->passes[0].skipped;
	if (refresh->scope == SCOPE_RUNNING || fleet->store.states == STATES_RUNNING ||
	    fleet->store.lacks_paused)
		return;
	fleet->paused_known = fleet->divided;
	fleet->paused_began = refresh->started;
	fleet->paused_ended = now;
	fleet->paused_as_of = timestamp_from_micros(timestamp_to_micros(timestamp_now()) -
						    (now - refresh->started) / MICROSECOND);
	health_clear(&fleet->cache->health, &fleet->sweeping);
}

/* The paused set starts with the age that the whole fleet had. A mount of the paused alone now
 * watches the running too, as they are the next to be paused. */
static void divide(struct fleet *fleet, nanos now)
{
	fleet->divided = true;
	freshness_inherit(fleet->paused.freshness, fleet->running.freshness);
	if (fleet->store.states == STATES_PAUSED)
		fleet->store.states = STATES_ALL;
	start_refresh(fleet, &fleet->running, now);
}

/* Time in which the daemon did not run counts toward the age of what was read before it. */
static void note_success(struct fleet *fleet, struct set *set, struct refresh *refresh, nanos now)
{
	nanos fetched = now - (queue_lost_time(fleet->api->queue) - set->lost_time);

	fleet->observed = MAX(fleet->observed, fetched);
	set->covered = fleet->paused_known ? freshness_asked(set->freshness)
					   : freshness_started(set->freshness);
	freshness_succeed(set->freshness, fetched);
	if (refresh->scope != SCOPE_NEWEST_PAUSED)
		note_whole_reading(fleet, set, refresh, now);
	/* After a whole reading of a large fleet, the next refresh reads only the newest. */
	set->pages = refresh->scope == SCOPE_PAUSED_ANEW && fleet_sweep_period(fleet)
			     ? 1
			     : refresh->pages;
	if (set == &fleet->running)
		doubts_review(&fleet->doubts, now);
	if (set == &fleet->paused || !has_paused_set(fleet))
		fleet->store.loaded = true;
	if (freshness_error(fleet->running.freshness) || freshness_error(fleet->paused.freshness))
		return;
	if (fleet->store.loaded)
		fleet->refreshed = timestamp_now();
	if (fleet->refreshing.fault.code && fleet->cache->health.logging)
		log_notice("the API answers again");
	health_clear(&fleet->cache->health, &fleet->refreshing);
}

static nanos run_set(struct fleet *fleet, struct set *set, nanos now)
{
	struct refresh *refresh = set->refresh;
	nanos wake = refresh ? refresh_run(refresh, now) : FOREVER;

	if (!refresh || !refresh->ended)
		return wake;
	int error = refresh->pass->fault.code;

	set->refresh = NULL;
	if (set == &fleet->running)
		fleet->cache->timed_out = error == ETIMEDOUT ? now : 0;
	if (error) {
		/* "No such sandbox" and "no such route" would mislead as the errno of a listing.
		 * A refresh that fails near its end must not be repeated at full speed. */
		freshness_fail(set->freshness, error == ENOENT || error == EOPNOTSUPP ? EIO : error,
			       (nanos)refresh->pages * SECOND / 10, now);
		health_report(&fleet->cache->health, &fleet->refreshing, &refresh->pass->fault);
	} else if (refresh->pass->overflowed) {
		divide(fleet, now);
	} else {
		note_success(fleet, set, refresh, now);
	}
	refresh_free(refresh);
	return FOREVER;
}

static nanos run_sweep(struct fleet *fleet, nanos now)
{
	struct refresh *sweep = fleet->sweep;
	nanos wake = sweep ? refresh_run(sweep, now) : FOREVER;

	if (!sweep || !sweep->ended)
		return wake;
	if (sweep->pass->fault.code) {
		fleet->sweep_retry_at = now + (nanos)(sweep->pages + 5) * SECOND;
		health_report(&fleet->cache->health, &fleet->sweeping, &sweep->pass->fault);
	} else {
		note_whole_reading(fleet, &fleet->paused, sweep, now);
	}
	refresh_free(sweep);
	fleet->sweep = NULL;
	return FOREVER;
}

static void sweep_if_wanted(struct fleet *fleet, nanos now)
{
	/* A new key may be another team's. */
	fleet->sweep_wanted |= fleet->rotations != fleet->api->rotations;
	fleet->rotations = fleet->api->rotations;
	if (!fleet->sweep_wanted || fleet->sweep)
		return;
	fleet->sweep_wanted = false;
	if (fleet_sweep_period(fleet))
		fleet->sweep =
			refresh_start(&fleet->server, &fleet->doubts, SCOPE_SWEEP, NULL, 0, now);
}

/* Only a use of the paused makes a sweep due, so an idle mount stays silent. A sweep that is slow
 * goes to full speed in time to end before they expire: at five pages a second, all of it would
 * take a fifth of the period, and a slow link needs some more. */
static void keep_sweeping(struct fleet *fleet, nanos now)
{
	nanos period = fleet_sweep_period(fleet);
	nanos due = fleet->paused_began + MAX(period, fleet->config->ttl / 2);

	if (period && !fleet->sweep && now >= MAX(due, fleet->sweep_retry_at)) {
		fleet->sweep_wanted = true;
		sweep_if_wanted(fleet, now);
	}
	if (fleet->sweep && now >= paused_expiry(fleet) - period / 4)
		pager_hurry(fleet->sweep->pass);
}

/* Lends the throttle of the route that the next refresh of @set would take. */
static const struct throttle *next_throttle(struct fleet *fleet, const struct set *set, nanos now)
{
	enum states states = set == &fleet->running ? STATES_RUNNING : STATES_PAUSED;

	return e2b_throttle(fleet->api,
			    pager_choose_route(&fleet->server, states, !fleet->divided, now));
}

static int demand_set(struct fleet *fleet, struct set *set, nanos ttl, struct demand *demand)
{
	nanos now = demand->now;
	bool quota_to_spare = !throttle_is_scarce(next_throttle(fleet, set, now), now);
	bool within_pace = now - freshness_asked(set->freshness) >=
			   ((nanos)set->pages - 1) * SECOND / EARLY_PAGES_A_SECOND;
	struct policy policy = { ttl, fleet->config->max_stale,
				 .ahead = quota_to_spare && within_pace };

	if (freshness_is_due(set->freshness, &policy, demand)) {
		freshness_begin(set->freshness, now);
		start_refresh(fleet, set, now);
	}
	nanos hold = refresh_throttle(set->refresh)->closed_until - now;

	policy.ahead = quota_to_spare;
	policy.held = hold > 0;
	int answer = freshness_answer(set->freshness, &policy, demand);

	/* The refresh may wait that long, but no reader does. */
	return answer == PENDING && hold > fleet->config->timeout ? EIO : answer;
}

/* While the paused are not known, the running come first. If the two were read together, a sandbox
 * that pauses in between could be in neither, and no later refresh would know to look for it. */
static int demand_within(struct fleet *fleet, nanos ttl, struct demand *demand)
{
	int running = demand_set(fleet, &fleet->running, ttl, demand);

	if (!has_paused_set(fleet) || demand->running_only)
		return running;
	if (demand->now >= paused_expiry(fleet))
		forget_paused(fleet);
	if (running && !fleet->paused_known)
		return running;
	int paused = demand_set(fleet, &fleet->paused, ttl, demand);

	keep_sweeping(fleet, demand->now);
	demand->lease = MIN(demand->lease, paused_expiry(fleet) - demand->now);
	return running > 0 || !paused ? running : paused;
}

int fleet_demand(struct fleet *fleet, struct demand *demand)
{
	return demand_within(fleet, fleet->config->ttl, demand);
}

/* Returns when the poll option calls for the next refresh. */
static nanos poll_time(struct fleet *fleet, nanos now)
{
	const struct set *sets[] = { &fleet->running, &fleet->paused };
	nanos oldest = FOREVER, allowed = LONG_AGO;

	for (size_t i = 0; i < (has_paused_set(fleet) ? 2 : 1); i++) {
		const struct freshness *freshness = sets[i]->freshness;

		if (!fleet->config->poll || freshness_is_fetching(freshness))
			return FOREVER;
		oldest =
			MIN(oldest, MAX(freshness_fetched(freshness), freshness_failed(freshness)));
		allowed = MAX(allowed, MAX(freshness_retry_time(freshness),
					   next_throttle(fleet, sets[i], now)->scarce_until));
	}
	return MAX(oldest + fleet->config->poll, allowed);
}

/* A poll or a reload acts as a readdir with ttl=0, which is repeated for as long as it starts
 * refreshes. */
static void poll_if_due(struct fleet *fleet, nanos now)
{
	if (fleet->reload_wanted || (fleet->polled == FOREVER && now >= poll_time(fleet, now)))
		fleet->polled = now;
	fleet->reload_wanted = false;
	if (fleet->polled == FOREVER)
		return;
	struct demand demand = demand_new(fleet->polled, now);

	demand.strict = true;
	demand_within(fleet, 0, &demand);
	if (!fleet->running.refresh && !fleet->paused.refresh)
		fleet->polled = FOREVER;
}

void fleet_reload(struct fleet *fleet)
{
	fleet->reload_wanted = fleet->sweep_wanted = true;
	freshness_retry_by(fleet->running.freshness, LONG_AGO);
	freshness_retry_by(fleet->paused.freshness, LONG_AGO);
}

nanos fleet_run(struct fleet *fleet, nanos now)
{
	nanos running = run_set(fleet, &fleet->running, now);
	nanos paused = run_set(fleet, &fleet->paused, now);
	nanos sweep = run_sweep(fleet, now);
	nanos doubts = doubts_run(&fleet->doubts, now);

	poll_if_due(fleet, now);
	sweep_if_wanted(fleet, now);
	return MIN(MIN(MIN(running, paused), MIN(sweep, doubts)), poll_time(fleet, now));
}

/* Answers @demand for @kept by the detail route, unless what we know is younger than @ttl. */
static int demand_by_id(struct fleet *fleet, struct sandbox *kept, nanos ttl, struct demand *demand)
{
	struct finding suspect = { kept, kept->withdrawn ? IS_WITHDRAWN : IS_PRESENT,
				   demand->since };
	nanos left = kept->seen + ttl - demand->now;

	demand->lease = MIN(demand->lease, MAX(left, SHORTEST_LEASE));
	if (left > 0 || kept->seen >= demand->since)
		return 0;
	if (demand->passive)
		return PENDING;
	const struct doubt *doubt = doubts_ask(&fleet->doubts, &suspect, demand->now);

	if (doubt->request)
		return PENDING;
	return doubt->error == EOPNOTSUPP ? fleet_demand(fleet, demand) : doubt->error;
}

int fleet_find(struct fleet *fleet, const char *id, struct demand *demand, struct sandbox **sandbox)
{
	struct sandbox *kept = listing_find(fleet->store.kept, id);
	bool gone = !kept && store_knows_gone(&fleet->store, id, demand->now);
	nanos ttl = fleet->config->ttl;
	int answer;

	*sandbox = listing_find(fleet->store.shown, id);
	demand->running_only = kept ? !kept->paused : gone;
	if (kept && kept->withdrawn)
		answer = demand_by_id(fleet, kept, 0, demand);
	else if (kept && kept->paused && fleet_paused_are_unknown(fleet, demand->now))
		answer = demand_by_id(fleet, kept, MAX(ttl, MOMENT), demand);
	else
		answer = fleet_demand(fleet, demand);
	if (!*sandbox)
		return answer && !gone ? answer : ENOENT;
	/* A sandbox that was just found by ID need not wait for the listing, however slow that was.
	 */
	if (answer && (demand->now - kept->seen < ttl || kept->seen >= demand->since)) {
		demand->lease = SHORTEST_LEASE;
		return 0;
	}
	return answer;
}

int fleet_check_current(struct fleet *fleet, const char *id, struct demand *demand)
{
	struct sandbox *sandbox;

	if (fleet_find(fleet, id, demand, &sandbox) == PENDING)
		return PENDING;
	return strcmp(fleet_state(fleet, demand->now), "ok") == 0 ? 0 : EAGAIN;
}

void fleet_note_killed(struct fleet *fleet, const char *id, nanos now)
{
	store_commit_absence(&fleet->store, id, IS_GONE, now);
}

bool fleet_has(const struct fleet *fleet, const char *id)
{
	return listing_find(fleet->store.shown, id) != NULL;
}

bool fleet_knows(const struct fleet *fleet, const char *id)
{
	return listing_find(fleet->store.kept, id) || store_find_ended(&fleet->store, id);
}

nanos fleet_held_until(const struct fleet *fleet)
{
	return MAX(refresh_throttle(fleet->running.refresh)->closed_until,
		   refresh_throttle(fleet->paused.refresh)->closed_until);
}

const char *fleet_state(const struct fleet *fleet, nanos now)
{
	const struct freshness *running = fleet->running.freshness,
			       *paused = fleet->paused.freshness;
	nanos usable = MAX(fleet->config->max_stale, fleet->config->ttl);
	bool held = fleet->store.loaded && now < fleet_held_until(fleet);

	if (!freshness_error(running) && !freshness_error(paused) && !held)
		return fleet->store.loaded ? "ok" : "loading";
	bool two_sets = freshness_error(paused) || freshness_is_fetching(paused);
	nanos fetched = two_sets ? MIN(freshness_fetched(running), freshness_fetched(paused))
				 : freshness_fetched(running);

	return now - fetched < usable ? "stale" : "failing";
}
