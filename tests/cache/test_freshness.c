#include <errno.h>

#include "cache/freshness.h"
#include "support.h"

static const struct policy usual = { .ttl = 2 * SECOND, .max_stale = 60 * SECOND, .ahead = true };

/* Lends a new record until the next call. */
static struct freshness *never_fetched(void)
{
	static struct freshness *freshness;

	free(freshness);
	freshness = freshness_new();
	return freshness;
}

static struct freshness *fetched_at(nanos time)
{
	struct freshness *freshness = never_fetched();

	freshness_begin(freshness, time);
	freshness_succeed(freshness, time);
	return freshness;
}

/* As the cache asks: a fetch begins if one is due. */
static int ask(struct freshness *freshness, const struct policy *policy, struct demand *demand)
{
	if (freshness_is_due(freshness, policy, demand))
		freshness_begin(freshness, demand->now);
	return freshness_answer(freshness, policy, demand);
}

static int ask_at(struct freshness *freshness, const struct policy *policy, nanos since, nanos now)
{
	struct demand demand = demand_new(since, now);

	demand.strict = true;
	return ask(freshness, policy, &demand);
}

TEST(age_decides_who_fetches_who_waits_and_for_how_long_an_answer_holds)
{
	static const struct {
		nanos ttl, age; /* these and the lease in milliseconds */
		bool strict, fetches;
		int answer;
		nanos lease;
	} cases[] = {
		{ 2000, 400, true, false, 0, 600 },   { 2000, 1000, true, true, 0, 1000 },
		{ 2000, 1999, true, true, 0, 100 },   { 2000, 2000, false, true, PENDING, 30000 },
		{ 900000, 1, true, false, 0, 30000 }, { 0, 1, true, true, PENDING, 30000 },
		{ 0, 199, false, false, 0, 100 },     { 0, 200, false, true, PENDING, 30000 },
	};

	EACH (row, cases) {
		struct policy policy = { row->ttl * MILLISECOND, FOREVER, .ahead = true };
		struct demand demand = demand_new(row->age * MILLISECOND, row->age * MILLISECOND);
		struct freshness *freshness = fetched_at(0);

		demand.strict = row->strict;
		assert_int_equal(ask(freshness, &policy, &demand), row->answer);
		assert_int_equal(freshness_is_fetching(freshness), row->fetches);
		assert_int_equal(demand.lease, row->lease * MILLISECOND);
	}
}

TEST(a_reader_takes_the_fetch_it_waited_for_however_late_it_is_woken)
{
	struct freshness *freshness = never_fetched();

	assert_int_equal(ask_at(freshness, &usual, 0, 0), PENDING);
	assert_int_equal(ask_at(freshness, &usual, SECOND, SECOND), PENDING);
	assert_int_equal(freshness_started(freshness), 0);
	freshness_succeed(freshness, 9 * SECOND);
	assert_int_equal(ask_at(freshness, &usual, SECOND, 99 * SECOND), 0);
	assert_false(freshness_is_fetching(freshness));
}

TEST(with_no_ttl_a_readdir_needs_a_fetch_that_began_after_it)
{
	struct freshness *freshness = never_fetched();
	struct policy policy = { .max_stale = FOREVER };

	assert_int_equal(ask_at(freshness, &policy, 1, 1), PENDING);
	freshness_succeed(freshness, 3);
	assert_int_equal(ask_at(freshness, &policy, 1, 3), 0);
	assert_int_equal(ask_at(freshness, &policy, 2, 3), PENDING);
	freshness_succeed(freshness, 4);
	assert_int_equal(ask_at(freshness, &policy, 2, 4), 0);
}

TEST(after_a_failure_old_data_is_served_until_max_stale)
{
	struct freshness *freshness = fetched_at(0);
	nanos edge = usual.max_stale;

	freshness_begin(freshness, 5 * SECOND);
	freshness_fail(freshness, EACCES, 100 * SECOND, 6 * SECOND);
	assert_int_equal(ask_at(freshness, &usual, edge - 1, edge - 1), 0);
	assert_int_equal(ask_at(freshness, &usual, edge, edge), EACCES);
	assert_false(freshness_is_fetching(freshness));
}

TEST(only_the_first_readers_wait_out_a_slow_failure)
{
	struct freshness *freshness = never_fetched();
	struct demand later = demand_new(20 * SECOND, 20 * SECOND);

	freshness_begin(freshness, 0);
	freshness_fail(freshness, ETIMEDOUT, 0, 10 * SECOND);
	assert_int_equal(ask(freshness, &usual, &later), PENDING);
	assert_int_equal(later.wake, later.since + SECOND / 5);
	assert_int_equal(ask_at(freshness, &usual, later.since, later.wake), ETIMEDOUT);

	/* A failure from before a long sleep predicts nothing. */
	freshness_fail(freshness, ETIMEDOUT, 0, 30 * SECOND);
	assert_int_equal(ask_at(freshness, &usual, 900 * SECOND, 900 * SECOND), PENDING);
	assert_int_equal(ask_at(freshness, &usual, 900 * SECOND, 905 * SECOND), PENDING);
}

TEST(nobody_waits_for_the_rate_limit_while_there_is_data)
{
	struct policy held = { .ttl = SECOND, .max_stale = 9 * SECOND, .held = true };
	struct freshness *freshness = fetched_at(0);

	assert_int_equal(ask_at(freshness, &held, 8 * SECOND, 8 * SECOND), 0);
	assert_int_equal(ask_at(freshness, &held, 9 * SECOND, 9 * SECOND), PENDING);
}

TEST(in_any_history_nobody_waits_for_nothing_or_gets_data_past_max_stale)
{
	static const nanos spans[] = { 0, SECOND / 10, SECOND, 5 * SECOND, 70 * SECOND, FOREVER };

	for (int history = 0; history < 500; history++) {
		struct policy policy = { spans[random_below(5)], spans[random_below(6)],
					 random_below(2), random_below(2),
					 random_below(4) ? 0 : EIO };
		struct freshness *freshness = never_fetched();
		nanos now = 0;

		for (int step = 0; step < 50; step++) {
			now += 1 + spans[random_below(5)];
			struct demand demand = demand_new(now, now);

			demand.strict = random_below(2);
			int answer = ask(freshness, &policy, &demand);
			nanos oldest = MAX(MAX(policy.ttl, policy.max_stale), SECOND / 5);

			assert_true(answer != PENDING ||
				    (freshness_is_fetching(freshness) && demand.wake > now));
			assert_true(answer != 0 || now - freshness_fetched(freshness) < oldest);
			assert_in_range(demand.lease, SHORTEST_LEASE, LONGEST_LEASE);
			if (!freshness_is_fetching(freshness) || random_below(2))
				continue;
			now += 1 + spans[random_below(4)];
			if (random_below(2))
				freshness_succeed(freshness, now);
			else
				freshness_fail(freshness, EIO, 0, now);
		}
	}
}

TEST(a_reader_does_not_wait_long_for_a_fetch_whose_like_keep_failing)
{
	struct policy suspicious = { .ttl = SECOND,
				     .max_stale = SECOND,
				     .expected_error = ETIMEDOUT };
	struct freshness *freshness = never_fetched();

	assert_int_equal(ask_at(freshness, &suspicious, 0, 0), PENDING);
	assert_int_equal(ask_at(freshness, &suspicious, 0, SECOND / 5), ETIMEDOUT);
}

TEST(data_that_was_made_stale_is_fetched_again_and_served_if_that_fails)
{
	struct freshness *freshness = fetched_at(0);

	freshness_make_stale(freshness, 1);
	assert_int_equal(ask_at(freshness, &usual, 2, 2), PENDING);
	freshness_make_stale(freshness, 3);
	freshness_succeed(freshness, 4);
	assert_int_equal(ask_at(freshness, &usual, 2, 4), PENDING);
	freshness_fail(freshness, EIO, 0, 5);
	assert_int_equal(ask_at(freshness, &usual, 2, 5), 0);
}

TEST(a_cancelled_fetch_is_neither_a_success_nor_a_failure)
{
	struct freshness *freshness = never_fetched();

	assert_int_equal(ask_at(freshness, &usual, 0, 0), PENDING);
	freshness_cancel(freshness);
	assert_int_equal(ask_at(freshness, &usual, 0, 1), PENDING);
	assert_int_equal(freshness_started(freshness), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(age_decides_who_fetches_who_waits_and_for_how_long_an_answer_holds),
		SEEDED(a_reader_takes_the_fetch_it_waited_for_however_late_it_is_woken),
		SEEDED(with_no_ttl_a_readdir_needs_a_fetch_that_began_after_it),
		SEEDED(after_a_failure_old_data_is_served_until_max_stale),
		SEEDED(only_the_first_readers_wait_out_a_slow_failure),
		SEEDED(nobody_waits_for_the_rate_limit_while_there_is_data),
		SEEDED(in_any_history_nobody_waits_for_nothing_or_gets_data_past_max_stale),
		SEEDED(a_reader_does_not_wait_long_for_a_fetch_whose_like_keep_failing),
		SEEDED(data_that_was_made_stale_is_fetched_again_and_served_if_that_fails),
		SEEDED(a_cancelled_fetch_is_neither_a_success_nor_a_failure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
