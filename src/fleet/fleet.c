#include "fleet/fleet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "fleet/filter.h"

/* Refreshes that no reader waits for yet take at most this many pages a second. */
#define EARLY_PAGES_A_SECOND 5
/* Enough for the details of several thousand sandboxes. */
#define DETAILS_LIMIT ((size_t)8 << 20)

static struct set new_set(struct fleet *fleet)
{
	return (struct set){ fleet, .freshness = FRESHNESS_NONE };
}

static void destroy_set(struct set *set)
{
	refresh_cancel(set->refresh);
	free(set->boundaries.items);
}

static void on_gone(void *gone, struct sandbox *last)
{
	gone_add_seen(gone, last, timestamp_now());
}

void fleet_init(struct fleet *fleet, struct cache *cache)
{
	*fleet = (struct fleet){
		.config = cache->config,
		.api = cache->api,
		.cache = cache,
		.server = { .api = cache->api },
		.running = new_set(fleet),
		.paused = new_set(fleet),
	};
	store_init(&fleet->store, &cache->config->filter);
	gone_init(&fleet->gone);
	fleet->store.on_gone = on_gone;
	fleet->store.context = &fleet->gone;
	pool_init(&fleet->details, cache, DETAILS_LIMIT, fleet);
	health_add(&cache->health, &fleet->refreshing);
	health_add(&cache->health, &fleet->rate_limit);
	health_add(&cache->health, &fleet->sweeping);
}

void fleet_destroy(struct fleet *fleet)
{
	pool_destroy(&fleet->details);
	gone_destroy(&fleet->gone);
	destroy_set(&fleet->running);
	destroy_set(&fleet->paused);
	store_destroy(&fleet->store);
}

bool fleet_has_paused_set(const struct fleet *fleet)
{
	return fleet->divided && fleet->store.states == STATES_ALL;
}

/* The rows in the server's listing. The store has the latest count, unless a filter hides some. */
static size_t fleet_size(const struct fleet *fleet)
{
	if (filter_may_hide_rows(&fleet->config->filter))
		return fleet->running.rows + fleet->paused.rows;
	return fleet->store.kept->count;
}

nanos fleet_sweep_period(const struct fleet *fleet)
{
	size_t size = fleet->paused.known ? fleet_size(fleet) : 0;

	return size > LARGE_FLEET ? (nanos)PAGES_FOR(size) * SECOND : 0;
}

static void on_refresh_end(void *context, struct refresh_result *result, nanos now);

static enum scope next_scope(const struct set *set)
{
	const struct fleet *fleet = set->fleet;

	if (set == &fleet->running)
		return fleet->divided ? SCOPE_RUNNING : SCOPE_ONE_PAGE;
	return fleet_sweep_period(fleet) ? SCOPE_NEWEST_PAUSED : SCOPE_PAUSED;
}

/* Every sandbox that started before this time, by the service's clock, has been seen or is about to
 * be: a set that is not known yet is read whole. */
static int64_t seen_until(const struct fleet *fleet)
{
	nanos asked = MIN(fleet->running.freshness.asked,
			  fleet->paused.known ? fleet->paused.freshness.asked : FOREVER);

	return timestamp_to_micros(e2b_time(fleet->api, asked));
}

static void start_refresh(struct set *set, nanos now)
{
	struct fleet *fleet = set->fleet;
	enum scope scope = next_scope(set);
	struct refresh_plan plan = {
		.server = &fleet->server,
		.store = &fleet->store,
		.scope = scope,
		.boundaries =
			scope == SCOPE_RUNNING || scope == SCOPE_PAUSED ? &set->boundaries : NULL,
		.seen_until = seen_until(fleet),
		.first = scope == SCOPE_PAUSED && !set->known,
		.overdue = now - set->freshness.fetched >=
			   MIN(fleet->config->max_stale, FAILURE_MEMORY) / 2,
		.context = set,
		.on_end = on_refresh_end,
	};

	set->scope = scope;
	set->lost_time = queue_lost_time(fleet->api->queue);
	set->refresh = refresh_start(&plan, now);
}

static void note_whole_set(struct set *set, struct pager_result *list, nanos now)
{
	free(set->boundaries.items);
	set->boundaries = list->boundaries;
	list->boundaries = (struct boundaries){ 0 };
	set->known = true;
	set->rows = list->rows;
	set->skipped = list->skipped;
	set->read_whole = now;
	if (set == &set->fleet->paused)
		health_clear(&set->fleet->cache->health, &set->fleet->sweeping);
}

/* The paused set starts with the age that the whole fleet had. A mount of the paused alone now
 * watches the running too, as they are the next to be paused. */
static void divide(struct fleet *fleet, nanos now)
{
	fleet->divided = true;
	fleet->paused.freshness.asked = fleet->running.freshness.asked;
	fleet->paused.freshness.fetched = fleet->running.freshness.fetched;
	if (fleet->store.states == STATES_PAUSED)
		store_keep_all_states(&fleet->store);
	start_refresh(&fleet->running, now);
}

/* Whether the sets may become one again. A refresh under way would pass for one of both. */
static bool may_unite(const struct fleet *fleet)
{
	const struct set *running = &fleet->running, *paused = &fleet->paused;

	return fleet->divided && (paused->known || !fleet_has_paused_set(fleet)) &&
	       !running->refresh && !paused->refresh &&
	       running->rows + running->skipped + paused->rows + paused->skipped <= ROWS_PER_PAGE;
}

/* The whole fleet is as old as the older of its sets. */
static void unite(struct fleet *fleet)
{
	struct freshness *whole = &fleet->running.freshness;

	if (fleet_has_paused_set(fleet)) {
		whole->asked = MIN(whole->asked, fleet->paused.freshness.asked);
		whole->fetched = MIN(whole->fetched, fleet->paused.freshness.fetched);
	}
	fleet->divided = false;
	destroy_set(&fleet->paused);
	fleet->paused = new_set(fleet);
}

/* Time in which the daemon did not run counts toward the age of what was read before it. */
static void commit(struct set *set, struct refresh_result *result, nanos now)
{
	struct fleet *fleet = set->fleet;
	nanos usual = MAX(fleet->config->ttl, fleet->config->poll) + SECOND;
	nanos fetched = now - (queue_lost_time(fleet->api->queue) - set->lost_time);

	if (set->freshness.started - fleet->observed > 2 * usual)
		store_note_gap(&fleet->store);
	observations_commit(result->observations);
	fleet->observed = MAX(fleet->observed, fetched);
	freshness_succeed(&set->freshness, fetched);
	set->pages = result->list.pages;
	if (set->scope != SCOPE_NEWEST_PAUSED)
		note_whole_set(set, &result->list, now);
}

static void on_refresh_end(void *context, struct refresh_result *result, nanos now)
{
	struct set *set = context;
	struct fleet *fleet = set->fleet;
	const struct fault *fault = result->list.fault;

	set->refresh = NULL;
	if (set == &fleet->running)
		fleet->cache->timed_out = fault && fault->code == ETIMEDOUT ? now : 0;
	if (fault) {
		/* "No such sandbox" and "no such route" would mislead as the errno of a listing. */
		int error = fault->code == ENOENT || fault->code == EOPNOTSUPP ? EIO : fault->code;

		/* A refresh that fails near its end must not be repeated at full speed. */
		freshness_fail(&set->freshness, error, (nanos)result->list.pages * SECOND / 10,
			       now);
		health_report(&fleet->cache->health, &fleet->refreshing, fault);
		return;
	}
	if (result->list.overflowed) {
		divide(fleet, now);
		return;
	}
	commit(set, result, now);
	if (set == &fleet->paused || !fleet_has_paused_set(fleet)) {
		store_note_loaded(&fleet->store);
		fleet->listings++;
	}
	if (may_unite(fleet))
		unite(fleet);
	if (fleet->running.freshness.failures || fleet->paused.freshness.failures)
		return;
	if (fleet->store.loaded)
		fleet->refreshed = timestamp_now();
	if (fleet->refreshing.fault.code && fleet->cache->health.logging)
		log_notice("the API answers again");
	health_clear(&fleet->cache->health, &fleet->refreshing);
}

const struct throttle *set_throttle(const struct set *set, nanos now)
{
	const struct fleet *fleet = set->fleet;
	enum states states = set == &fleet->running ? STATES_RUNNING : STATES_PAUSED;

	return e2b_throttle(fleet->api,
			    server_choose_route(&fleet->server, states, !fleet->divided, now));
}

static int demand_set(struct set *set, nanos ttl, struct demand *demand)
{
	const struct config *config = set->fleet->config;
	nanos now = demand->now;
	bool quota_to_spare = !throttle_is_scarce(set_throttle(set, now), now);
	bool within_pace = now - set->freshness.asked >=
			   ((nanos)set->pages - 1) * SECOND / EARLY_PAGES_A_SECOND;
	struct policy policy = { ttl, config->max_stale, .ahead = quota_to_spare && within_pace };

	if (freshness_is_due(&set->freshness, &policy, demand)) {
		freshness_begin(&set->freshness, now);
		start_refresh(set, now);
	}
	nanos hold = refresh_throttle(set->refresh)->closed_until - now;

	policy.ahead = quota_to_spare;
	policy.held = hold > 0;
	int answer = freshness_answer(&set->freshness, &policy, demand);

	/* The refresh may wait that long, but no reader does. */
	return answer == PENDING && hold > config->timeout ? EIO : answer;
}

/* The first time, the running come before the paused. If they were read together, a sandbox that
 * pauses in between could be in neither, and no later refresh would know to look for it. */
int fleet_demand_within(struct fleet *fleet, nanos ttl, struct demand *demand)
{
	int running = demand_set(&fleet->running, ttl, demand);

	if (!fleet_has_paused_set(fleet) || demand->running_only ||
	    (running && !fleet->paused.known))
		return running;
	int paused = demand_set(&fleet->paused, ttl, demand);

	return running > 0 || !paused ? running : paused;
}

int fleet_demand(struct fleet *fleet, struct demand *demand)
{
	return fleet_demand_within(fleet, fleet->config->ttl, demand);
}

void fleet_commit_sweep(struct fleet *fleet, struct refresh_result *result, nanos now)
{
	observations_commit(result->observations);
	if (fleet->divided)
		note_whole_set(&fleet->paused, &result->list, now);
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
	if (sandbox && !(sandbox->paused && fleet->server.version == API_V1))
		finding.sandbox = sandbox;
	store_commit(&fleet->store, &finding, 1);
	sandbox_unref(sandbox);
}

int fleet_find(struct fleet *fleet, const char *id, struct demand *demand, struct sandbox **sandbox)
{
	*sandbox = listing_find(fleet->store.shown, id);
	demand->running_only = *sandbox && !(*sandbox)->paused;
	int answer = fleet_demand(fleet, demand);

	if (!*sandbox)
		return answer && !store_knows_gone(&fleet->store, id) ? answer : ENOENT;
	/* A sandbox that was just found by ID need not wait for the listing. */
	if (answer && demand->now - (*sandbox)->seen < fleet->config->ttl) {
		demand->lease = SHORTEST_LEASE;
		return 0;
	}
	return answer;
}

bool fleet_has(const struct fleet *fleet, const char *id)
{
	return listing_find(fleet->store.shown, id) != NULL;
}

bool fleet_knows(const struct fleet *fleet, const char *id)
{
	return fleet_has(fleet, id) || gone_find(&fleet->gone, id);
}

nanos fleet_held_until(const struct fleet *fleet)
{
	return MAX(refresh_throttle(fleet->running.refresh)->closed_until,
		   refresh_throttle(fleet->paused.refresh)->closed_until);
}

const char *fleet_state(const struct fleet *fleet, nanos now)
{
	const struct freshness *running = &fleet->running.freshness,
			       *paused = &fleet->paused.freshness;
	nanos usable = MAX(fleet->config->max_stale, fleet->config->ttl);
	bool held = fleet->store.loaded && now < fleet_held_until(fleet);

	if (!running->failures && !paused->failures && !held)
		return fleet->store.loaded ? "ok" : "loading";
	bool two_sets = paused->failures || paused->busy;
	nanos fetched = two_sets ? MIN(running->fetched, paused->fetched) : running->fetched;

	return now - fetched < usable ? "stale" : "failing";
}
