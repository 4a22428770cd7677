#include "http/throttle.h"
#include "support.h"

#define NOW (100 * SECOND)

static void observe_at(struct throttle *throttle, long status, const char *headers, nanos now)
{
	struct http_response response = { .status = status };

	buffer_format(&response.headers, "HTTP/1.1 %ld\r\n%s\r\n", status, headers);
	throttle_observe(throttle, &response, now);
	buffer_free(&response.headers);
}

static void observe(struct throttle *throttle, long status, const char *headers)
{
	observe_at(throttle, status, headers, NOW);
}

static nanos seconds_until(nanos time)
{
	return MAX(time - NOW, 0) / SECOND;
}

TEST(headers_hold_back_what_they_should_for_as_long_as_they_say)
{
	static const struct {
		long status;
		const char *headers;
		nanos closed, scarce;
	} cases[] = {
		{ 200, "", 0, 0 },
		{ 200, "Retry-After: 7", 0, 0 },
		{ 429, "retry-after:7", 7, 7 },
		{ 503, "Retry-After: 7", 7, 7 },
		{ 503, "X-Retry-After: 7", 0, 0 },
		{ 503, "Retry-After: soon", 0, 0 },
		{ 429, "Retry-After: 99999999999999999999", 3600, 3600 },
		{ 429, "Retry-After: Fri, 21 Aug 2099 10:00:00 GMT", 3600, 3600 },
		{ 200, "RateLimit-Limit: 100\nRateLimit-Remaining: 21\nRateLimit-Reset: 9", 0, 0 },
		{ 200, "RateLimit-Limit: 100\nRateLimit-Remaining: 20\nRateLimit-Reset: 9", 0, 9 },
		{ 429,
		  "Date: Fri, 21 Aug 2099 09:59:53 GMT\nRetry-After: Fri, 21 Aug 2099 10:00:00 GMT",
		  7, 7 },
		{ 200, "RateLimit-Remaining: 0", 0, 1 },
	};

	EACH (row, cases) {
		struct throttle throttle = { 0 };

		observe(&throttle, row->status, row->headers);
		assert_int_equal(seconds_until(throttle.closed_until), row->closed);
		assert_int_equal(seconds_until(throttle.scarce_until), row->scarce);
	}
}

TEST(a_later_reply_does_not_shorten_a_hold)
{
	struct throttle throttle = { 0 };

	observe(&throttle, 429, "Retry-After: 20");
	observe(&throttle, 429, "Retry-After: 1");
	observe(&throttle, 200, "");
	assert_int_equal(seconds_until(throttle.closed_until), 20);
	assert_int_equal(seconds_until(throttle.scarce_until), 20);
}

TEST(bare_refusals_back_off_to_a_bound_and_a_success_starts_over)
{
	struct throttle throttle = { 0 };
	nanos most = SECOND / 2;

	for (int refusal = 0; refusal < 80; refusal++, most = MIN(2 * most, 2 * SECOND)) {
		throttle.closed_until = 0;
		observe(&throttle, 429, "");
		assert_in_range(throttle.closed_until - NOW, most / 2, most);
	}
	observe(&throttle, 200, "");
	assert_int_equal(throttle.refusals, 0);
}

TEST(refusals_that_come_together_count_as_one)
{
	struct throttle throttle = { 0 };

	for (int refusal = 0; refusal < 64; refusal++)
		observe(&throttle, 429, "");
	assert_in_range(throttle.closed_until - NOW, SECOND / 4, SECOND / 2);
}

static unsigned burst_at(struct throttle throttle, nanos now, bool background)
{
	unsigned sent = 0;

	for (; sent < 100 && throttle_send_time(&throttle, background) <= now; sent++)
		throttle_note_sent(&throttle, now);
	return sent;
}

TEST(a_burst_leaves_room_for_others_and_background_work_has_none)
{
	struct throttle throttle = { 0 };

	assert_int_equal(burst_at(throttle, NOW, false), 100);
	observe(&throttle, 200, "RateLimit-Limit: 10\nRateLimit-Remaining: 9");
	assert_in_range(burst_at(throttle, NOW + SECOND, false), 4, 5);
	assert_int_equal(burst_at(throttle, NOW + SECOND, true), 1);
}

TEST(the_pace_follows_what_is_left_and_stays_within_bounds)
{
	struct throttle throttle = { 0 };

	for (int i = 0; i < 50; i++)
		observe(&throttle, 200, "RateLimit-Limit: 10\nRateLimit-Remaining: 3");
	assert_true(throttle.share == 0.1);
	assert_int_equal(burst_at(throttle, NOW + 5 * SECOND, false), 1);
	for (int i = 0; i < 50; i++)
		observe(&throttle, 200, "RateLimit-Limit: 10\nRateLimit-Remaining: 9");
	assert_true(throttle.share == 1);
}

/* Sends as fast as the throttle allows for a minute, to a token bucket that answers at once.
 * Returns how many requests passed. */
static unsigned drain_bucket(int size, double rate)
{
	struct throttle throttle = { 0 };
	double tokens = size;
	unsigned passed = 0;

	for (nanos now = NOW; now < NOW + 60 * SECOND; now += MILLISECOND) {
		tokens = MIN(tokens + rate / 1000, size);
		if (throttle_send_time(&throttle, false) > now)
			continue;
		throttle_note_sent(&throttle, now);
		assert_true(tokens-- >= 1);
		char *headers =
			xformat("RateLimit-Limit: %d\nRateLimit-Remaining: %d\nRateLimit-Reset: %d",
				size, (int)tokens, (int)((size - tokens) / rate + 0.999));

		observe_at(&throttle, 200, headers, now);
		free(headers);
		passed++;
	}
	return passed;
}

TEST(the_pace_finds_a_buckets_rate_whatever_its_size_and_is_never_refused)
{
	static const struct {
		int size;
		double rate;
	} buckets[] = { { 10, 10 }, { 100, 1 }, { 20, 2 },  { 600, 10 },
			{ 10, 5 },  { 5, 50 },	{ 10, 100 } };

	EACH (bucket, buckets)
		assert_in_range(drain_bucket(bucket->size, bucket->rate), 0.6 * 60 * bucket->rate,
				60 * bucket->rate + bucket->size);
}

TEST(a_refusal_that_names_no_limit_slows_the_pace_for_a_while)
{
	struct throttle throttle = { 0 };

	for (int i = 0; i < 30; i++)
		observe(&throttle, 429, "Retry-After: 1");
	observe(&throttle, 200, "");
	assert_in_range(burst_at(throttle, NOW + 5 * SECOND, false), 4, 5);
	throttle.guessed_until = NOW;
	observe(&throttle, 404, "");
	assert_int_equal(burst_at(throttle, NOW + 5 * SECOND, false), 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(headers_hold_back_what_they_should_for_as_long_as_they_say),
		SEEDED(a_later_reply_does_not_shorten_a_hold),
		SEEDED(bare_refusals_back_off_to_a_bound_and_a_success_starts_over),
		SEEDED(refusals_that_come_together_count_as_one),
		SEEDED(a_burst_leaves_room_for_others_and_background_work_has_none),
		SEEDED(the_pace_follows_what_is_left_and_stays_within_bounds),
		SEEDED(the_pace_finds_a_buckets_rate_whatever_its_size_and_is_never_refused),
		SEEDED(a_refusal_that_names_no_limit_slows_the_pace_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
