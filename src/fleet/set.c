#include "fleet/set.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/log.h"

/* Refreshes that no reader waits for yet take at most this many pages a second. */
#define EARLY_PAGES_A_SECOND 5
/* A refresh that fails near its end must not be repeated at full speed. */
#define WAIT_PER_WASTED_PAGE (SECOND / 10)

static const struct config *config_of(const struct set *set)
{
	return set->server->api->config;
}

void set_init(struct set *set, struct capabilities *server, struct checks *checks)
{
	*set = (struct set){
		.server = server,
		.checks = checks,
		.freshness = freshness_new(),
		.previous_start = LONG_AGO,
	};
}

void set_destroy(struct set *set)
{
	refresh_free(set->refresh);
	free(set->boundaries.items);
	free(set->freshness);
}

void set_reset(struct set *set)
{
	set_destroy(set);
	set_init(set, set->server, set->checks);
}

void set_start_over(struct set *set, nanos now)
{
	if (set->refresh)
		freshness_cancel(set->freshness);
	refresh_free(set->refresh);
	set->refresh = NULL;
	freshness_make_stale(set->freshness, now);
}

/* After a break of twice the usual time between refreshes, the events file gets a gap. */
static void note_any_gap(const struct set *set, nanos now)
{
	const struct config *config = config_of(set);
	struct store *store = set->checks->store;
	nanos usual = MAX(config->ttl, config->poll) + SECOND;

	if (now - store->observed > 2 * usual)
		store->gap_due = true;
}

static void start_refresh(struct set *set, const struct refresh_plan *plan, nanos now)
{
	struct policy policy = { .max_stale = config_of(set)->max_stale };
	struct refresh_plan own = *plan;

	assert(!set->refresh);
	note_any_gap(set, now);
	own.has_fallback = freshness_has_fallback(set->freshness, &policy, now);
	set->refresh = refresh_start(set->server, set->checks, &own, now);
}

static void free_refresh(struct set *set)
{
	assert(refresh_has_ended(set->refresh));
	refresh_free(set->refresh);
	set->refresh = NULL;
}

static bool keeps_early_pace(const struct set *set, nanos now)
{
	nanos further_pages = (nanos)set->pages - 1;
	nanos least_interval = further_pages * SECOND / EARLY_PAGES_A_SECOND;

	return now - freshness_asked(set->freshness) >= least_interval;
}

static void log_wait(const struct set *set, const struct demand *demand)
{
	bool has_data = freshness_fetched(set->freshness) != LONG_AGO;

	if (!demand->repeated && !demand->passive)
		log_debug("a reader waits for the refresh of %s: %s", refresh_name(set->refresh),
			  has_data ? "the listing is too old" : "there is no listing yet");
}

int set_demand(struct set *set, const struct refresh_plan *plan, nanos ttl, struct demand *demand)
{
	const struct config *config = config_of(set);
	nanos now = demand->now;
	const struct throttle *throttle = refresh_next_throttle(set->server, plan->scope, now);
	bool has_quota_to_spare = !throttle_is_scarce(throttle, now);
	struct policy for_starting = {
		.ttl = ttl,
		.max_stale = config->max_stale,
		.ahead = has_quota_to_spare && keeps_early_pace(set, now),
	};

	set->demanded = now;
	if (freshness_is_due(set->freshness, &for_starting, demand)) {
		freshness_begin(set->freshness, now);
		start_refresh(set, plan, now);
	}

	nanos hold = set_held_until(set) - now;
	struct policy for_answering = {
		.ttl = ttl,
		.max_stale = config->max_stale,
		.ahead = has_quota_to_spare,
		.held = hold > 0,
	};
	int answer = freshness_answer(set->freshness, &for_answering, demand);

	if (answer != PENDING)
		return answer;
	/* A refresh may wait out a long Retry-After, but no reader does. */
	if (hold > config->timeout)
		return EIO;
	log_wait(set, demand);
	return PENDING;
}

void set_count(struct set *set, struct refresh *refresh)
{
	struct tally *tally = &refresh->passes[0].tally;

	free(set->boundaries.items);
	set->boundaries = tally_boundaries(tally);
	set->rows = tally->rows;
	set->skipped = refresh_skipped(refresh);
}

void set_succeed(struct set *set)
{
	const struct refresh *refresh = set->refresh;
	struct store *store = refresh->store;

	store->observed = MAX(store->observed, refresh->read_at);
	set->previous_start = freshness_asked(set->freshness);
	set->pages = refresh->pages;
	set->is_failing = false;
	freshness_succeed(set->freshness, refresh->read_at);
	free_refresh(set);
}

void set_forget_previous(struct set *set)
{
	set->previous_start = freshness_asked(set->freshness);
}

void set_fail(struct set *set, nanos now)
{
	int error = set->refresh->pass->fault.code;
	nanos least_wait = (nanos)set->refresh->pages * WAIT_PER_WASTED_PAGE;

	/* "No such sandbox" and "no such route" would mislead as the errno of a listing. */
	if (error == ENOENT || error == EOPNOTSUPP)
		error = EIO;
	set->is_failing = true;
	freshness_fail(set->freshness, error, least_wait, now);
	if (set->refresh->pass->was_cut_short)
		freshness_note_few_tries(set->freshness, config_of(set)->timeout);
	free_refresh(set);
}

void set_replan(struct set *set, const struct refresh_plan *plan, nanos now)
{
	free_refresh(set);
	start_refresh(set, plan, now);
}

void set_excuse_failure(struct set *set)
{
	set->is_failing = false;
	freshness_retry_by(set->freshness, LONG_AGO);
	freshness_note_progress(set->freshness);
}

bool set_is_stale(const struct set *set, nanos now)
{
	return set->is_failing || now < set_held_until(set);
}

nanos set_held_until(const struct set *set)
{
	return refresh_throttle(set->refresh)->closed_until;
}

nanos set_last_outcome(const struct set *set)
{
	return MAX(freshness_fetched(set->freshness), freshness_failed(set->freshness));
}

nanos set_earliest_poll(const struct set *set, enum scope scope, nanos now)
{
	const struct throttle *throttle = refresh_next_throttle(set->server, scope, now);

	if (set->refresh)
		return FOREVER;
	return MAX(freshness_retry_time(set->freshness), throttle->scarce_until);
}
