#include "http/throttle.h"

#include <errno.h>

#include "http/header.h"

/* An absurd header must not silence the mount for days. */
#define LONGEST_HOLD_SECONDS 3600
/* After a 429 that names no wait. The longest is short, so that several tries fit into timeout. */
#define FIRST_OWN_WAIT (SECOND / 2)
#define LONGEST_OWN_WAIT (2 * SECOND)
#define GUESSED_LIMIT 10
#define GUESS_LIFETIME (10 * SECOND)

/* These are fractions of the bucket's size. A burst leaves half of it to others. */
#define BURST 0.5
#define PLENTY_LEFT 0.6
#define LITTLE_LEFT 0.4
/* These are fractions of its rate of refill. */
#define FIRST_SHARE 0.9
#define LOWEST_SHARE 0.1
#define SHARE_STEP 0.02
/* The share and the estimated rate change by these factors. */
#define SHARE_CUT 0.7
#define RATE_STEP 1.1
/* In requests a second. Below it, a 429 that names its wait serves readers better than a queue. */
#define LOWEST_PACE 0.2

/* What one response says of the rate limit. A header that it lacks is -1. */
struct report {
	long status;
	long limit, remaining;	 /* in requests */
	long reset, retry_after; /* in seconds */
};

static nanos seconds_ahead(nanos now, long seconds)
{
	return now + MIN(seconds, LONGEST_HOLD_SECONDS) * SECOND;
}

static bool knows_limit(const struct throttle *throttle)
{
	return throttle->limit > 0;
}

/* Returns the time between two of our requests. */
static nanos interval(const struct throttle *throttle)
{
	double pace = MAX(throttle->share * throttle->rate, LOWEST_PACE);

	return knows_limit(throttle) ? (nanos)((double)SECOND / pace) : 0;
}

/* Returns for how long ahead requests may be sent at once. */
static nanos burst(const struct throttle *throttle)
{
	if (!knows_limit(throttle))
		return 0;
	return (nanos)(BURST * throttle->limit / throttle->rate * SECOND);
}

static long limit_to_assume(const struct throttle *throttle, const struct report *report, nanos now)
{
	if (report->limit > 0)
		return report->limit;
	return now < throttle->guessed_until ? GUESSED_LIMIT : 0;
}

static void learn_limit(struct throttle *throttle, const struct report *report, nanos now)
{
	if (report->status == 429)
		throttle->guessed_until = throttle->closed_until + GUESS_LIFETIME;
	double limit = (double)limit_to_assume(throttle, report, now);

	if (limit == throttle->limit)
		return;
	throttle->limit = limit;
	throttle->rate = limit; /* E2B's own buckets fill in one second. */
	throttle->share = FIRST_SHARE;
	throttle_note_sent(throttle, now);
}

static double estimate_rate(const struct throttle *throttle, const struct report *report, nanos now)
{
	double limit = throttle->limit;
	double remaining = (double)report->remaining;
	double used = limit - remaining;
	bool requests_wait = throttle->pacer.busy_until > now + interval(throttle);

	/* If the bucket takes several seconds to fill, that time gives its rate. While most of the
	 * bucket is left, that may be spent in the same time too. */
	if (report->reset > 1) {
		double spendable = MAX(used, remaining);

		return MIN(spendable, limit) / (double)MIN(report->reset, LONGEST_HOLD_SECONDS);
	}
	/* If it stays full while our requests wait for their turn, its rate is higher than we
	 * thought. */
	if (used <= 1 && requests_wait)
		return MAX(throttle->rate * RATE_STEP, limit);
	if (remaining >= PLENTY_LEFT * limit)
		return MAX(throttle->rate / RATE_STEP, limit);
	return limit;
}

/* As much of the burst is spent at the new rate as was at the old. */
static void change_rate(struct throttle *throttle, double rate, nanos now)
{
	nanos ahead = MAX(throttle->pacer.busy_until - now, 0);
	nanos spent = MIN(ahead, burst(throttle));

	if (rate == throttle->rate)
		return;
	throttle->pacer.busy_until = now + (nanos)((double)spent * throttle->rate / rate);
	throttle->rate = rate;
}

static void adapt_share(struct throttle *throttle, double remaining, nanos now)
{
	double plenty = MIN(PLENTY_LEFT * throttle->limit, throttle->limit - 1);

	if (remaining >= plenty) {
		throttle->share = MIN(throttle->share + SHARE_STEP, 1);
	} else if (remaining < LITTLE_LEFT * throttle->limit) {
		throttle->share = MAX(throttle->share * SHARE_CUT, LOWEST_SHARE);
		throttle->pacer.busy_until = MAX(throttle->pacer.busy_until, now + burst(throttle));
	}
}

/* The requests that were in flight together are refused together, which counts once. */
static void count_refusal(struct throttle *throttle, const struct report *report, nanos now)
{
	if (report->status != 429)
		throttle->refusals = 0;
	else if (!throttle->refusals || !throttle_is_closed(throttle, now))
		throttle->refusals++;
}

/* Returns until when @report forbids all requests, or 0. */
static nanos end_of_refusal(const struct throttle *throttle, const struct report *report, nanos now)
{
	bool may_name_a_wait = report->status == 429 || report->status == 503;

	if (may_name_a_wait && report->retry_after > 0)
		return seconds_ahead(now, report->retry_after);
	if (report->status == 429)
		return now + clock_backoff(throttle->refusals, FIRST_OWN_WAIT, LONGEST_OWN_WAIT);
	return 0;
}

/* Returns until when @report shows the limit to be nearly used up, or 0. */
static nanos end_of_scarcity(const struct report *report, nanos now)
{
	long few = report->limit > 0 ? report->limit / 5 : 2;

	if (report->remaining < 0 || report->remaining > few)
		return 0;
	return seconds_ahead(now, MAX(report->reset, 1));
}

void throttle_observe(struct throttle *throttle, const struct http_response *response, nanos now)
{
	const struct report report = {
		.status = response->status,
		.limit = http_header_number(response, "RateLimit-Limit"),
		.remaining = http_header_number(response, "RateLimit-Remaining"),
		.reset = http_header_number(response, "RateLimit-Reset"),
		.retry_after = http_header_number(response, "Retry-After"),
	};
	bool may_be_from_gateway = report.status == 0 || report.status >= 500;

	count_refusal(throttle, &report, now);
	nanos refused_until = end_of_refusal(throttle, &report, now);
	nanos scarce_until = MAX(end_of_scarcity(&report, now), refused_until);

	throttle->closed_until = MAX(throttle->closed_until, refused_until);
	throttle->scarce_until = MAX(throttle->scarce_until, scarce_until);

	/* That a gateway's error names no limit does not mean that there is none. */
	if (report.limit > 0 || !may_be_from_gateway)
		learn_limit(throttle, &report, now);
	/* A guessed pace stays as it is, since no reply could tell it to rise again. */
	if (report.limit > 0 && report.remaining >= 0) {
		change_rate(throttle, estimate_rate(throttle, &report, now), now);
		adapt_share(throttle, (double)report.remaining, now);
	}
}

nanos throttle_send_time(const struct throttle *throttle, bool background)
{
	const struct pacer *pacer = &throttle->pacer;

	if (background)
		return MAX(throttle->scarce_until, pacer_next(pacer, interval(throttle), 0));
	return MAX(throttle->closed_until, pacer_next(pacer, interval(throttle), burst(throttle)));
}

void throttle_note_sent(struct throttle *throttle, nanos now)
{
	pacer_charge(&throttle->pacer, interval(throttle), now);
}

bool throttle_is_closed(const struct throttle *throttle, nanos now)
{
	return now < throttle->closed_until;
}

bool throttle_is_scarce(const struct throttle *throttle, nanos now)
{
	return now < throttle->scarce_until;
}

void throttle_explain(struct fault *fault, const char *name)
{
	fault_set(fault, EIO,
		  "%s's rate limit is used up (HTTP 429); wait, and raise ttl if it recurs", name);
}
