#include "fleet/fleet.h"

#include <errno.h>

#include "base/log.h"
#include "base/timestamp.h"

/* Enough for the details of several thousand sandboxes. */
#define DETAILS_LIMIT ((size_t)8 << 20)
/* A command waits this long for a listing that has been failing to show that it works again. */
#define TIME_TO_RECOVER (2 * SECOND)

void fleet_init(struct fleet *fleet, struct cache *cache)
{
	*fleet = (struct fleet){
		.config = cache->config,
		.api = cache->api,
		.cache = cache,
		.server = { .api = cache->api },
		.poll_began = LONG_AGO,
	};
	store_init(&fleet->store, &cache->config->filter);
	pool_init(&fleet->details, cache, DETAILS_LIMIT, fleet);
	health_add(&cache->health, &fleet->refreshing);
	health_add(&cache->health, &fleet->rate_limit);
	checks_init(&fleet->checks, cache, &fleet->store);
	aliases_init(&fleet->aliases, cache, &fleet->store.templates);
	set_init(&fleet->running, &fleet->server, &fleet->checks);
	paused_init(&fleet->paused, &fleet->running);
}

void fleet_destroy(struct fleet *fleet)
{
	pool_destroy(&fleet->details);
	paused_destroy(&fleet->paused);
	set_destroy(&fleet->running);
	aliases_destroy(&fleet->aliases);
	checks_destroy(&fleet->checks);
	store_destroy(&fleet->store);
}

/* Returns what the next refresh of the running set would read. */
static struct refresh_plan running_plan(const struct fleet *fleet)
{
	if (fleet->paused.state == PAUSED_WITH_RUNNING)
		return (struct refresh_plan){ .scope = SCOPE_ONE_PAGE };
	return (struct refresh_plan){
		.scope = SCOPE_RUNNING,
		.boundaries = &fleet->running.boundaries,
	};
}

static void note_success(struct fleet *fleet)
{
	struct health *health = &fleet->cache->health;

	if (fleet->running.is_failing || fleet->paused.set.is_failing)
		return;
	fleet->refreshed = timestamp_now();
	if (fleet->refreshing.fault.code && health->logging)
		log_notice("the API answers again");
	health_clear(health, &fleet->refreshing);
}

static void note_failure(struct fleet *fleet, struct set *set, nanos now)
{
	health_report(&fleet->cache->health, &fleet->refreshing, &set->refresh->pass->fault);
	set_fail(set, now);
}

static bool has_read_the_paused(const struct refresh *refresh)
{
	const struct store *store = refresh->store;

	if (refresh->scope != SCOPE_ONE_PAGE)
		return false;
	return store->states != STATES_RUNNING && !store->lacks_paused;
}

/* Only a reader of the paused would find out whether they still fail. So once the running have been
 * read, an earlier failure of the paused counts no longer if it was part of an outage that has now
 * ended, or if nobody has asked for them since. */
static void review_failure_of_paused(struct fleet *fleet)
{
	struct set *paused = &fleet->paused.set;
	nanos started = fleet->running.refresh->started;
	bool has_outage_ended = fleet->running.is_failing;

	if (!paused->is_failing || freshness_failed(paused->freshness) > started)
		return;
	if (has_outage_ended || paused->demanded < started) {
		log_debug("the paused no longer count as failing: the running could be read since");
		set_excuse_failure(paused);
	}
}

static void note_running_read(struct fleet *fleet, nanos now)
{
	struct set *running = &fleet->running;
	bool stands_alone = !paused_have_own_set(&fleet->paused);

	review_failure_of_paused(fleet);
	set_count(running, running->refresh);
	if (has_read_the_paused(running->refresh))
		paused_note_all_read(&fleet->paused, running->refresh);
	set_succeed(running);
	/* All the paused will be read after this, so paused_plan() need not look further back. */
	if (stands_alone || fleet->paused.state == PAUSED_UNKNOWN)
		set_forget_previous(running);
	checks_review(&fleet->checks, now);
	if (stands_alone)
		fleet->store.loaded = true;
	note_success(fleet);
}

static void divide_into_two_sets(struct fleet *fleet, nanos now)
{
	paused_separate(&fleet->paused);

	struct refresh_plan plan = running_plan(fleet);

	set_replan(&fleet->running, &plan, now);
}

static void end_running_refresh(struct fleet *fleet, nanos now)
{
	const struct refresh *refresh = fleet->running.refresh;

	fleet->cache->timed_out = refresh->pass->fault.code == ETIMEDOUT ? now : 0;
	if (refresh->state == REFRESH_FAILED)
		note_failure(fleet, &fleet->running, now);
	else if (refresh->state == REFRESH_OVERFLOWED)
		divide_into_two_sets(fleet, now);
	else
		note_running_read(fleet, now);
}

static void end_paused_refresh(struct fleet *fleet, nanos now)
{
	if (fleet->paused.set.refresh->state == REFRESH_FAILED) {
		note_failure(fleet, &fleet->paused.set, now);
		return;
	}
	paused_succeed(&fleet->paused);
	fleet->store.loaded = true;
	note_success(fleet);
}

/* Goes on with @refresh, which may be NULL, and calls @end if it ends. */
static nanos run_refresh(struct fleet *fleet, struct refresh *refresh,
			 void (*end)(struct fleet *fleet, nanos now), nanos now)
{
	if (!refresh)
		return FOREVER;

	nanos wake = refresh_run(refresh, now);

	if (refresh_has_ended(refresh))
		end(fleet, now);
	return wake;
}

/* An error is worse than waiting, and waiting is worse than a success. */
static int worse_answer(int first, int second)
{
	if (first > 0 || second == 0)
		return first;
	return second;
}

static int demand_within(struct fleet *fleet, nanos ttl, struct demand *demand)
{
	int aliases = aliases_demand(&fleet->aliases, demand);

	if (aliases)
		return aliases;

	struct refresh_plan plan = running_plan(fleet);
	int running = set_demand(&fleet->running, &plan, ttl, demand);

	if (demand->running_only || !paused_have_own_set(&fleet->paused))
		return running;
	paused_drop_if_expired(&fleet->paused, demand->now);
	/* While the paused are unknown, the running come first. If the two were read together, a
	 * sandbox that pauses in between could be in neither, and no refresh would look for it. */
	if (running && fleet->paused.state == PAUSED_UNKNOWN)
		return running;
	return worse_answer(running, paused_demand(&fleet->paused, ttl, demand));
}

int fleet_demand(struct fleet *fleet, struct demand *demand)
{
	return demand_within(fleet, fleet->config->ttl, demand);
}

/* Returns when the poll option calls for the next refresh. */
static nanos poll_time(const struct fleet *fleet, nanos now)
{
	const struct set *running = &fleet->running, *paused = &fleet->paused.set;

	if (!fleet->config->poll || fleet->is_polling)
		return FOREVER;

	nanos oldest = set_last_outcome(running);
	nanos allowed = set_earliest_poll(running, running_plan(fleet).scope, now);

	if (paused_have_own_set(&fleet->paused)) {
		oldest = MIN(oldest, set_last_outcome(paused));
		allowed = MAX(allowed, set_earliest_poll(paused, SCOPE_PAUSED, now));
	}
	/* A poll that has failed on the alias route has left no trace in the sets. */
	oldest = MAX(oldest, fleet->poll_began);
	return MAX(oldest + fleet->config->poll, allowed);
}

static void start_poll_if_due(struct fleet *fleet, nanos now)
{
	if (fleet->reload_wanted)
		aliases_invalidate(&fleet->aliases, now);
	else if (now < poll_time(fleet, now))
		return;
	fleet->is_polling = true;
	fleet->poll_began = now;
	fleet->reload_wanted = false;
}

/* A poll acts as a readdir with ttl=0, which is repeated for as long as it starts requests. */
static void run_poll(struct fleet *fleet, nanos now)
{
	struct demand demand = demand_new(fleet->poll_began, now);

	demand.strict = true;
	demand.repeated = now != fleet->poll_began;

	bool is_waiting = demand_within(fleet, 0, &demand) == PENDING;

	fleet->is_polling = is_waiting || fleet->running.refresh || fleet->paused.set.refresh;
}

void fleet_reload(struct fleet *fleet)
{
	fleet->reload_wanted = true;
	paused_want_sweep(&fleet->paused);
	freshness_retry_by(fleet->running.freshness, LONG_AGO);
	freshness_retry_by(fleet->paused.set.freshness, LONG_AGO);
}

/* A new key may be another team's, whose paused sandboxes only a sweep would find. */
static void notice_new_key(struct fleet *fleet)
{
	if (fleet->rotations != fleet->api->rotations)
		paused_want_sweep(&fleet->paused);
	fleet->rotations = fleet->api->rotations;
}

static void start_over(struct fleet *fleet, const char *reason, nanos now)
{
	log_debug("reading the whole list again: %s", reason);
	set_start_over(&fleet->running, now);
	paused_start_over(&fleet->paused);
}

/* On such a server, only the two lists together tell a sandbox's state, whatever the filter. */
static void notice_rows_without_state(struct fleet *fleet, nanos now)
{
	if (!fleet->server.omits_state || fleet->store.infers_states)
		return;
	fleet->store.infers_states = true;
	fleet->store.states = STATES_ALL;
	start_over(fleet, "its rows have no state, so each state is asked for apart", now);
}

static void notice_missed_rows(struct fleet *fleet, nanos now)
{
	if (!fleet->store.templates.has_missed_rows)
		return;
	fleet->store.templates.has_missed_rows = false;
	start_over(fleet, "the template filter now admits rows that it has refused", now);
}

nanos fleet_run(struct fleet *fleet, nanos now)
{
	notice_new_key(fleet);
	notice_rows_without_state(fleet, now);
	notice_missed_rows(fleet, now);

	nanos running = run_refresh(fleet, fleet->running.refresh, end_running_refresh, now);
	nanos paused = run_refresh(fleet, fleet->paused.set.refresh, end_paused_refresh, now);
	nanos sweep = paused_run(&fleet->paused, now);
	nanos checks = checks_run(&fleet->checks, now);

	start_poll_if_due(fleet, now);
	if (fleet->is_polling)
		run_poll(fleet, now);

	nanos poll = poll_time(fleet, now);
	nanos wake = MIN(running, paused);

	wake = MIN(wake, sweep);
	wake = MIN(wake, checks);
	return MIN(wake, poll);
}

/* Whether our word of @kept is younger than @ttl, or was asked for while @demand waited. */
static bool is_fresh_by_itself(const struct sandbox *kept, nanos ttl, const struct demand *demand)
{
	return demand->now - kept->seen < ttl || kept->seen >= demand->since;
}

/* Answers @demand for @kept by a check, unless what we know of it is younger than @ttl. */
static int demand_by_check(struct fleet *fleet, struct sandbox *kept, nanos ttl,
			   struct demand *demand)
{
	struct report report = {
		.sandbox = kept,
		.presence = kept->hidden ? IS_MISSING : IS_PRESENT,
		.asked = demand->since,
		.reason = "a reader wants it, and the list cannot vouch for it",
	};

	demand_limit_lease(demand, kept->seen + ttl - demand->now);
	if (is_fresh_by_itself(kept, ttl, demand))
		return 0;
	if (demand->passive)
		return PENDING;

	int answer = checks_demand(&fleet->checks, &report, demand->now);

	return answer == EOPNOTSUPP ? fleet_demand(fleet, demand) : answer;
}

static int demand_kept(struct fleet *fleet, struct sandbox *kept, struct demand *demand)
{
	demand->running_only = !kept->paused;
	if (kept->hidden)
		return demand_by_check(fleet, kept, 0, demand);
	if (kept->paused && paused_are_unknown(&fleet->paused, demand->now))
		return demand_by_check(fleet, kept, MAX(fleet->config->ttl, MOMENT), demand);
	return fleet_demand(fleet, demand);
}

/* A sandbox that we have just seen end does not exist, whatever the state of the listing. */
static int demand_unknown(struct fleet *fleet, const char *id, struct demand *demand)
{
	bool has_ended = store_knows_gone(&fleet->store, id, demand->now);

	demand->running_only = has_ended;

	int answer = fleet_demand(fleet, demand);

	return answer && !has_ended ? answer : ENOENT;
}

int fleet_find(struct fleet *fleet, const char *id, struct demand *demand, struct sandbox **sandbox)
{
	struct sandbox *kept = listing_find(fleet->store.kept, id);

	*sandbox = listing_find(fleet->store.shown, id);
	if (!kept)
		return demand_unknown(fleet, id, demand);

	int answer = demand_kept(fleet, kept, demand);

	if (!*sandbox)
		return answer ? answer : ENOENT;
	/* A sandbox that was just found by its ID need not wait for a slow listing. */
	if (answer && is_fresh_by_itself(kept, fleet->config->ttl, demand)) {
		demand->lease = SHORTEST_LEASE;
		return 0;
	}
	return answer;
}

/* Whether what we show of @id comes from the paused set, and not from the running or a check. */
static bool rests_on_paused_set(const struct fleet *fleet, const char *id, nanos now)
{
	const struct sandbox *kept = listing_find(fleet->store.kept, id);

	if (!kept || !kept->paused)
		return false;
	return paused_have_own_set(&fleet->paused) && !paused_are_unknown(&fleet->paused, now);
}

/* A set that has failed may work again by now, so it is refreshed at once. Returns PENDING while
 * that is worth waiting for, and otherwise EAGAIN. */
static int retry_stale_set(struct fleet *fleet, const struct set *set, struct demand *demand)
{
	nanos deadline = demand->since + TIME_TO_RECOVER;

	if (freshness_failed(set->freshness) < demand->since)
		freshness_retry_by(set->freshness, LONG_AGO);
	demand->running_only = set == &fleet->running;
	demand->strict = true;
	demand_within(fleet, 0, demand);
	if (!set->refresh || demand->now >= deadline || set_held_until(set) >= deadline)
		return EAGAIN;
	demand_wake_by(demand, deadline);
	return PENDING;
}

int fleet_check_current(struct fleet *fleet, const char *id, struct demand *demand)
{
	const struct set *running = &fleet->running, *paused = &fleet->paused.set;
	struct sandbox *sandbox;

	if (fleet_find(fleet, id, demand, &sandbox) == PENDING)
		return PENDING;
	if (set_is_stale(running, demand->now))
		return retry_stale_set(fleet, running, demand);
	if (rests_on_paused_set(fleet, id, demand->now) && set_is_stale(paused, demand->now))
		return retry_stale_set(fleet, paused, demand);
	return 0;
}

void fleet_note_killed(struct fleet *fleet, const char *id, nanos now)
{
	store_commit_absence(&fleet->store, id, IS_GONE, now, "a command of ours has killed it");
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
	return MAX(set_held_until(&fleet->running), set_held_until(&fleet->paused.set));
}
