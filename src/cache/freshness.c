#include "cache/freshness.h"

#include <assert.h>

#include "base/alloc.h"

#define FIRST_BACKOFF (SECOND / 4)
#define LONGEST_BACKOFF (5 * SECOND)
/* A request that gets only a few tries has had them after this long. */
#define TIME_FOR_FEW_TRIES (3 * SECOND)

/* The failures since the last success. */
struct failures {
	unsigned count;
	nanos since; /* when the first of them began */
	int error;   /* this and the rest describe the last one */
	nanos time, retry_time;
	bool was_slow;
	nanos tentative_until; /* see freshness_note_few_tries() */
};

struct freshness {
	nanos asked, fetched; /* when the last success began and ended */
	nanos stale_before;   /* data that was asked for earlier is stale at any age */
	bool is_fetching;
	nanos started;
	bool fetch_is_invalid; /* its data will have expired when it comes */
	struct failures failures;
};

static const struct failures no_failures = { .time = LONG_AGO, .retry_time = LONG_AGO };

struct freshness *freshness_new(void)
{
	struct freshness *freshness = xzalloc(sizeof(*freshness));

	freshness_reset(freshness);
	return freshness;
}

static bool was_made_stale(const struct freshness *freshness)
{
	return freshness->asked < freshness->stale_before;
}

bool freshness_is_fresh(const struct freshness *freshness, nanos ttl, nanos now)
{
	return now - freshness->fetched < ttl && !was_made_stale(freshness);
}

static bool is_fresh_for(const struct freshness *freshness, nanos ttl, const struct demand *demand)
{
	nanos lifetime = demand->strict ? ttl : MAX(ttl, MOMENT);

	return freshness_is_fresh(freshness, lifetime, demand->now);
}

/* Whether a fetch has succeeded while the reader waited. The reader takes its data, however long
 * that took. But with ttl=0, a readdir must see what happened before it, and so needs a fetch that
 * began after it did. */
static bool succeeded_meanwhile(const struct freshness *freshness, const struct policy *policy,
				const struct demand *demand)
{
	if (was_made_stale(freshness))
		return false;
	if (demand->strict && !policy->ttl)
		return freshness->asked >= demand->since;
	return freshness->fetched > demand->since;
}

static bool has_expired(const struct freshness *freshness, const struct policy *policy, nanos now)
{
	return now - freshness->fetched >= policy->max_stale;
}

/* Lends the failures that decide what becomes of @demand. A few tries are no reason to fail it. */
static const struct failures *failures_for(const struct freshness *freshness,
					   const struct policy *policy, const struct demand *demand)
{
	bool is_tentative = demand->now < freshness->failures.tentative_until;

	if (is_tentative && has_expired(freshness, policy, demand->now))
		return &no_failures;
	return &freshness->failures;
}

static bool ended_meanwhile(const struct freshness *freshness, const struct policy *policy,
			    const struct demand *demand)
{
	bool failed_meanwhile = failures_for(freshness, policy, demand)->time > demand->since;

	return failed_meanwhile || succeeded_meanwhile(freshness, policy, demand);
}

bool freshness_is_due(const struct freshness *freshness, const struct policy *policy,
		      const struct demand *demand)
{
	nanos refresh_age = policy->ahead ? policy->ttl / 2 : policy->ttl;

	if (freshness->is_fetching || ended_meanwhile(freshness, policy, demand))
		return false;
	if (demand->now < failures_for(freshness, policy, demand)->retry_time)
		return false;
	return !is_fresh_for(freshness, refresh_age, demand);
}

static bool is_likely_to_fail(const struct freshness *freshness, const struct policy *policy,
			      const struct demand *demand)
{
	const struct failures *failures = failures_for(freshness, policy, demand);
	bool failed_lately = freshness->started - failures->time < FAILURE_MEMORY;

	return policy->expected_error || (failures->was_slow && failed_lately);
}

static bool should_wait(const struct freshness *freshness, const struct policy *policy,
			struct demand *demand)
{
	nanos end_of_grace = freshness->started + GRACE;

	if (!freshness->is_fetching || ended_meanwhile(freshness, policy, demand))
		return false;
	if (!is_likely_to_fail(freshness, policy, demand))
		return true;
	if (demand->now >= end_of_grace)
		return false;
	demand_wake_by(demand, end_of_grace);
	return true;
}

/* Where data is refreshed ahead, the lease ends at half of ttl, so that the kernel asks again in
 * time to start that refresh. */
static nanos lease_at(nanos age, const struct policy *policy, const struct demand *demand)
{
	bool triggers_refresh = policy->ahead && !demand->parent_triggers_refresh;

	if (triggers_refresh && age < policy->ttl / 2)
		return policy->ttl / 2 - age;
	return policy->ttl - age;
}

int freshness_answer(const struct freshness *freshness, const struct policy *policy,
		     struct demand *demand)
{
	if (is_fresh_for(freshness, policy->ttl, demand) ||
	    succeeded_meanwhile(freshness, policy, demand)) {
		nanos age = demand->now - freshness->fetched;

		demand_limit_lease(demand, lease_at(age, policy, demand));
		return 0;
	}

	bool has_stale_data = !has_expired(freshness, policy, demand->now);
	bool serves_at_once = has_stale_data && policy->held;

	if (!serves_at_once && should_wait(freshness, policy, demand))
		return PENDING;
	demand_limit_lease(demand, 0);
	if (has_stale_data)
		return 0;
	return freshness->failures.count ? freshness->failures.error : policy->expected_error;
}

bool freshness_has_fallback(const struct freshness *freshness, const struct policy *policy,
			    nanos now)
{
	return !has_expired(freshness, policy, now + TIME_FOR_FEW_TRIES);
}

void freshness_begin(struct freshness *freshness, nanos now)
{
	assert(!freshness->is_fetching);
	freshness->is_fetching = true;
	freshness->started = now;
	freshness->fetch_is_invalid = false;
}

static void end_fetch(struct freshness *freshness)
{
	assert(freshness->is_fetching);
	freshness->is_fetching = false;
}

void freshness_succeed(struct freshness *freshness, nanos now)
{
	end_fetch(freshness);
	freshness->asked = freshness->started;
	freshness->fetched = freshness->fetch_is_invalid ? LONG_AGO : now;
	freshness->failures = no_failures;
}

void freshness_fail(struct freshness *freshness, int error, nanos least_wait, nanos now)
{
	unsigned count = freshness->failures.count + 1;
	nanos backoff = clock_backoff(count, FIRST_BACKOFF, LONGEST_BACKOFF);

	assert(error > 0);
	end_fetch(freshness);
	freshness->failures = (struct failures){
		.count = count,
		.since = count > 1 ? freshness->failures.since : freshness->started,
		.error = error,
		.time = now,
		.retry_time = now + MAX(backoff, least_wait),
		.was_slow = now - freshness->started > GRACE,
	};
}

void freshness_note_few_tries(struct freshness *freshness, nanos timeout)
{
	freshness->failures.tentative_until = freshness->failures.since + timeout;
}

void freshness_cancel(struct freshness *freshness)
{
	end_fetch(freshness);
}

void freshness_note_progress(struct freshness *freshness)
{
	freshness->failures.was_slow = false;
}

void freshness_make_stale(struct freshness *freshness, nanos now)
{
	freshness->stale_before = now;
}

void freshness_expire(struct freshness *freshness)
{
	freshness->fetched = LONG_AGO;
}

void freshness_invalidate(struct freshness *freshness, nanos now)
{
	freshness_expire(freshness);
	if (freshness->is_fetching && freshness->started < now)
		freshness->fetch_is_invalid = true;
}

void freshness_reset(struct freshness *freshness)
{
	assert(!freshness->is_fetching);
	*freshness = (struct freshness){
		.asked = LONG_AGO,
		.fetched = LONG_AGO,
		.stale_before = LONG_AGO,
		.failures = no_failures,
	};
}

void freshness_retry_by(struct freshness *freshness, nanos time)
{
	freshness->failures.retry_time = MIN(freshness->failures.retry_time, time);
}

void freshness_inherit(struct freshness *freshness, const struct freshness *source)
{
	freshness->asked = source->asked;
	freshness->fetched = source->fetched;
}

bool freshness_is_fetching(const struct freshness *freshness)
{
	return freshness->is_fetching;
}

int freshness_error(const struct freshness *freshness)
{
	return freshness->failures.error;
}

nanos freshness_asked(const struct freshness *freshness)
{
	return freshness->asked;
}

nanos freshness_fetched(const struct freshness *freshness)
{
	return freshness->fetched;
}

nanos freshness_started(const struct freshness *freshness)
{
	return freshness->started;
}

nanos freshness_failed(const struct freshness *freshness)
{
	return freshness->failures.time;
}

nanos freshness_retry_time(const struct freshness *freshness)
{
	return freshness->failures.retry_time;
}
