#include "cache/freshness.h"

struct demand demand_new(nanos since, nanos now)
{
	return (struct demand){
		.since = since, .now = now, .lease = LONGEST_LEASE, .wake = FOREVER
	};
}

void demand_repeat(struct demand *demand, nanos now)
{
	struct demand last = *demand;

	*demand = demand_new(last.since, now);
	demand->repeated = true;
	demand->rate_charged = last.rate_charged;
	demand->abandon = last.abandon;
	demand->work = last.work;
}

static nanos at_least_a_moment(nanos age, const struct demand *demand)
{
	return demand->strict ? age : MAX(age, MOMENT);
}

/* A reader that has waited for a fetch takes its data, however long that took. But with ttl=0, a
 * readdir must see what happened before it, and so needs a fetch that began after it did. */
static bool is_served(const struct freshness *freshness, const struct policy *policy,
		      const struct demand *demand)
{
	if (demand->strict && !policy->ttl)
		return freshness->asked >= demand->since;
	return freshness->fetched > demand->since;
}

static bool has_outcome(const struct freshness *freshness, const struct policy *policy,
			const struct demand *demand)
{
	return is_served(freshness, policy, demand) || freshness->failed > demand->since;
}

bool freshness_is_due(const struct freshness *freshness, const struct policy *policy,
		      const struct demand *demand)
{
	nanos due = at_least_a_moment(policy->ahead ? policy->ttl / 2 : policy->ttl, demand);

	return !freshness->busy && !has_outcome(freshness, policy, demand) &&
	       demand->now >= freshness->retry_at && demand->now - freshness->fetched >= due;
}

static int grant(struct demand *demand, nanos lease)
{
	demand->lease = MIN(demand->lease, MAX(lease, SHORTEST_LEASE));
	return 0;
}

static bool should_wait(const struct freshness *freshness, const struct policy *policy,
			struct demand *demand)
{
	bool will_fail_slowly =
		freshness->failed_slowly && freshness->started - freshness->failed < FAILURE_MEMORY;

	if (!freshness->busy || has_outcome(freshness, policy, demand))
		return false;
	if (!will_fail_slowly && !policy->expected_error)
		return true;
	if (demand->now >= freshness->started + GRACE)
		return false;
	demand->wake = MIN(demand->wake, freshness->started + GRACE);
	return true;
}

int freshness_answer(const struct freshness *freshness, const struct policy *policy,
		     struct demand *demand)
{
	nanos age = demand->now - freshness->fetched;
	bool usable = age < policy->max_stale; /* false if nothing was ever fetched */

	if (age < at_least_a_moment(policy->ttl, demand) || is_served(freshness, policy, demand)) {
		/* The lease ends at half of ttl, so that the kernel asks again in time for the
		 * background refresh. */
		bool early =
			policy->ahead && !demand->parent_triggers_refresh && age < policy->ttl / 2;

		return grant(demand, (early ? policy->ttl / 2 : policy->ttl) - age);
	}
	if (!(usable && policy->held) && should_wait(freshness, policy, demand))
		return PENDING;
	grant(demand, 0);
	if (usable)
		return 0;
	return freshness->failures ? freshness->error : policy->expected_error;
}

void freshness_begin(struct freshness *freshness, nanos now)
{
	freshness->busy = true;
	freshness->started = now;
}

void freshness_succeed(struct freshness *freshness, nanos now)
{
	*freshness = (struct freshness){ .asked = freshness->started,
					 .fetched = now,
					 .failed = LONG_AGO };
}

void freshness_fail(struct freshness *freshness, int error, nanos least_wait, nanos now)
{
	nanos backoff = clock_backoff(++freshness->failures, SECOND / 4, 5 * SECOND);

	freshness->busy = false;
	freshness->error = error;
	freshness->failed_slowly = now - freshness->started > GRACE;
	freshness->failed = now;
	freshness->retry_at = now + MAX(backoff, least_wait);
}
