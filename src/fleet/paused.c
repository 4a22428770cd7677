#include "fleet/paused.h"

#include <assert.h>

#include "base/log.h"
#include "base/timestamp.h"

/* Past this many, reading all the paused at each refresh would take too much of the team's rate
 * limit. */
#define MOST_WITHOUT_SWEEPS 1200
/* After a failed sweep, the next waits this long, and a second for each page that was wasted. */
#define SWEEP_BACKOFF (5 * SECOND)

enum paused_event {
	FLEET_OUTGREW_PAGE,
	ALL_WERE_READ,
	NUMBER_MAY_HAVE_CHANGED,
	READING_IS_VOID, /* it has expired, or has left sandboxes out */
};

static const char *const state_words[] = {
	[PAUSED_WITH_RUNNING] = "read with the running: the fleet fits one page",
	[PAUSED_UNWANTED] = "not read: the state filter hides them",
	[PAUSED_UNKNOWN] = "unknown: there is no recent reading of them all",
	[PAUSED_FEW] = "read by each refresh: they are few",
	[PAUSED_MANY] = "left to sweeps: they are many",
	[PAUSED_FEW_AGAIN] = "read by the next refresh: they are no longer many",
};

/* These two count the rows in the API's list. The store has the latest count, unless a filter hides
 * some of the rows from it. */
static size_t count_paused(const struct paused *paused)
{
	if (filter_may_hide_rows(paused->store->filter))
		return paused->set.rows;
	return paused->store->paused_count;
}

static size_t count_all(const struct paused *paused)
{
	if (filter_may_hide_rows(paused->store->filter))
		return paused->running->rows + paused->set.rows;
	return paused->store->kept->count;
}

static bool are_many(const struct paused *paused)
{
	return count_paused(paused) > MOST_WITHOUT_SWEEPS;
}

/* All the transitions of the paused set. */
static enum paused_state next_state(const struct paused *paused, enum paused_event event)
{
	bool are_wanted = paused->store->states == STATES_ALL;

	switch (paused->state) {
	case PAUSED_WITH_RUNNING:
		if (event != FLEET_OUTGREW_PAGE)
			return PAUSED_WITH_RUNNING;
		return are_wanted ? PAUSED_UNKNOWN : PAUSED_UNWANTED;
	case PAUSED_UNWANTED:
		return are_wanted ? PAUSED_UNKNOWN : PAUSED_UNWANTED;
	case PAUSED_UNKNOWN:
		if (event != ALL_WERE_READ)
			return PAUSED_UNKNOWN;
		return are_many(paused) ? PAUSED_MANY : PAUSED_FEW;
	case PAUSED_FEW:
		if (event == READING_IS_VOID)
			return PAUSED_UNKNOWN;
		return are_many(paused) ? PAUSED_MANY : PAUSED_FEW;
	case PAUSED_MANY:
	case PAUSED_FEW_AGAIN:
		if (event == READING_IS_VOID)
			return PAUSED_UNKNOWN;
		if (are_many(paused))
			return PAUSED_MANY;
		return event == ALL_WERE_READ ? PAUSED_FEW : PAUSED_FEW_AGAIN;
	}
	return paused->state;
}

static void take_event(struct paused *paused, enum paused_event event)
{
	enum paused_state next = next_state(paused, event);

	if (next != paused->state)
		log_debug("the paused are now %s", state_words[next]);
	paused->state = next;
}

void paused_init(struct paused *paused, const struct set *running)
{
	*paused = (struct paused){
		.state = PAUSED_WITH_RUNNING,
		.running = running,
		.cache = running->checks->cache,
		.store = running->checks->store,
	};
	set_init(&paused->set, running->server, running->checks);
	health_add(&paused->cache->health, &paused->sweeping);
}

static void free_sweep(struct paused *paused)
{
	refresh_free(paused->sweep);
	paused->sweep = NULL;
}

void paused_destroy(struct paused *paused)
{
	free_sweep(paused);
	set_destroy(&paused->set);
}

bool paused_have_own_set(const struct paused *paused)
{
	return paused->state != PAUSED_WITH_RUNNING && paused->state != PAUSED_UNWANTED;
}

/* The period is a second for each page of the whole list. */
nanos paused_sweep_period(const struct paused *paused)
{
	if (paused->state != PAUSED_MANY)
		return 0;
	return (nanos)PAGES_FOR(count_all(paused)) * SECOND;
}

/* Returns when the last reading of all the paused becomes too old to be served. That is never while
 * each refresh reads them all, as the freshness of their set then decides. However long the reading
 * took, it stays usable for ttl after its end. */
static nanos expiry_time(const struct paused *paused)
{
	const struct config *config = paused->cache->config;

	if (paused->state != PAUSED_MANY && paused->state != PAUSED_FEW_AGAIN)
		return FOREVER;

	nanos period = paused_sweep_period(paused);
	nanos lifetime = MAX(config->max_stale, period + period / 2);
	nanos least_use = MAX(config->ttl, SECOND);

	return MAX(paused->all_asked + lifetime, paused->all_read + least_use);
}

bool paused_are_unknown(const struct paused *paused, nanos now)
{
	return paused->state == PAUSED_UNKNOWN || now >= expiry_time(paused);
}

struct refresh_plan paused_plan(const struct paused *paused)
{
	const struct set *running = paused->running;

	assert(paused_have_own_set(paused));
	if (paused->state == PAUSED_UNKNOWN)
		return (struct refresh_plan){
			.scope = SCOPE_PAUSED_ANEW,
			.seen_until = freshness_asked(running->freshness),
		};
	/* A new sandbox that pauses between the requests for the two sets is in neither reply. So
	 * the newest paused are read back to the refresh before the last. */
	if (paused->state == PAUSED_MANY)
		return (struct refresh_plan){
			.scope = SCOPE_NEWEST_PAUSED,
			.seen_until = MIN(running->previous_start, paused->set.previous_start),
		};
	return (struct refresh_plan){
		.scope = SCOPE_PAUSED,
		.boundaries = &paused->set.boundaries,
	};
}

void paused_start_over(struct paused *paused)
{
	free_sweep(paused);
	set_reset(&paused->set);
	take_event(paused, READING_IS_VOID);
}

void paused_drop_if_expired(struct paused *paused, nanos now)
{
	if (now >= expiry_time(paused))
		paused_start_over(paused);
}

static void start_sweep(struct paused *paused, nanos now)
{
	struct refresh_plan plan = { .scope = SCOPE_SWEEP, .has_fallback = true };

	assert(paused->state == PAUSED_MANY && !paused->sweep);
	paused->sweep = refresh_start(paused->set.server, paused->set.checks, &plan, now);
	paused->sweep_wanted = false;
}

static bool is_sweep_due(const struct paused *paused, nanos now)
{
	nanos interval = MAX(paused_sweep_period(paused), paused->cache->config->ttl / 2);

	if (paused->state != PAUSED_MANY || paused->sweep)
		return false;
	return now >= paused->all_asked + interval && now >= paused->sweep_retry_at;
}

/* A slow sweep goes to full speed in time to end before the paused expire. At five pages a second,
 * all of it would take a fifth of the period, and a slow link needs some more. */
static bool is_sweep_late(const struct paused *paused, nanos now)
{
	return paused->sweep && now >= expiry_time(paused) - paused_sweep_period(paused) / 4;
}

/* Only a reader makes a sweep due, so an idle mount stays silent. */
int paused_demand(struct paused *paused, nanos ttl, struct demand *demand)
{
	struct refresh_plan plan = paused_plan(paused);
	int answer = set_demand(&paused->set, &plan, ttl, demand);

	if (is_sweep_due(paused, demand->now))
		start_sweep(paused, demand->now);
	if (is_sweep_late(paused, demand->now))
		pager_hurry(paused->sweep->pass);
	demand->lease = MIN(demand->lease, expiry_time(paused) - demand->now);
	return answer;
}

/* The paused set starts with the age that the whole fleet had. A mount of the paused alone now
 * watches the running too, as they are the next to be paused. */
void paused_separate(struct paused *paused)
{
	assert(paused->state == PAUSED_WITH_RUNNING);
	freshness_inherit(paused->set.freshness, paused->running->freshness);
	if (paused->store->states == STATES_PAUSED)
		paused->store->states = STATES_ALL;
	take_event(paused, FLEET_OUTGREW_PAGE);
}

static struct timespec date_of(nanos time)
{
	int64_t present = timestamp_to_micros(timestamp_now());
	nanos age = clock_now() - time;

	return timestamp_from_micros(present - age / MICROSECOND);
}

void paused_note_all_read(struct paused *paused, const struct refresh *refresh)
{
	paused->all_asked = refresh->started;
	paused->all_read = refresh->read_at;
	paused->as_of = date_of(refresh->started);
	health_clear(&paused->cache->health, &paused->sweeping);
	take_event(paused, ALL_WERE_READ);
}

void paused_succeed(struct paused *paused)
{
	struct set *set = &paused->set;
	enum scope scope = set->refresh->scope;

	if (scope != SCOPE_NEWEST_PAUSED) {
		set_count(set, set->refresh);
		paused_note_all_read(paused, set->refresh);
	}
	set_succeed(set);
	if (scope == SCOPE_PAUSED_ANEW)
		set_forget_previous(set);
	if (scope == SCOPE_PAUSED_ANEW && paused->state == PAUSED_MANY)
		set->pages = 1; /* the next refresh reads only the newest */
}

void paused_want_sweep(struct paused *paused)
{
	paused->sweep_wanted = true;
}

static void end_sweep(struct paused *paused, nanos now)
{
	struct refresh *sweep = paused->sweep;

	if (sweep->state == REFRESH_SUCCEEDED) {
		set_count(&paused->set, sweep);
		paused_note_all_read(paused, sweep);
	} else {
		paused->sweep_retry_at = now + SWEEP_BACKOFF + (nanos)sweep->pages * SECOND;
		health_report(&paused->cache->health, &paused->sweeping, &sweep->pass->fault);
	}
	free_sweep(paused);
}

nanos paused_run(struct paused *paused, nanos now)
{
	nanos wake = paused->sweep ? refresh_run(paused->sweep, now) : FOREVER;

	if (paused->sweep && refresh_has_ended(paused->sweep))
		end_sweep(paused, now);
	take_event(paused, NUMBER_MAY_HAVE_CHANGED);
	if (paused->sweep)
		return wake;
	if (paused->sweep_wanted && paused->state == PAUSED_MANY)
		start_sweep(paused, now);
	paused->sweep_wanted = false;
	return FOREVER;
}
