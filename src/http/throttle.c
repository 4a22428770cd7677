#include "http/throttle.h"

#include <errno.h>

#include "http/header.h"

/* An absurd header must not silence the mount for days. */
#define LONGEST_HOLD_SECONDS 3600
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

static nanos seconds_ahead(nanos now, long seconds)
{
	return now + MIN(seconds, LONGEST_HOLD_SECONDS) * SECOND;
}

static nanos interval(const struct throttle *throttle)
{
	double pace = MAX(throttle->share * throttle->rate, LOWEST_PACE);

	return throttle->limit > 0 ? (nanos)((double)SECOND / pace) : 0;
}

static nanos burst(const struct throttle *throttle)
{
	return throttle->limit > 0 ? (nanos)(BURST * throttle->limit / throttle->rate * SECOND) : 0;
}

static void learn_limit(struct throttle *throttle, long told, bool refused, nanos now)
{
	if (refused)
		throttle->guessed_until = throttle->closed_until + GUESS_LIFETIME;
	long guessed = now < throttle->guessed_until ? GUESSED_LIMIT : 0;
	double limit = (double)(told > 0 ? told : guessed);

	if (limit != throttle->limit) {
		throttle->limit = throttle->rate = limit; /* as E2B's own limits have it */
		throttle->share = FIRST_SHARE;
		throttle_note_sent(throttle, now);
	}
}

/* If the bucket takes several seconds to fill, that time gives its rate. If it stays full while our
 * requests wait for their turn, its rate is higher than our estimate. */
static double estimate_rate(const struct throttle *throttle, double remaining, long reset,
			    nanos now)
{
	double limit = throttle->limit, used = limit - remaining;

	if (reset > 1) /* while most of the bucket is left, that may be spent too */
		return MIN(MAX(used, remaining), limit) / (double)MIN(reset, LONGEST_HOLD_SECONDS);
	if (used <= 1 && throttle->pacer.busy_until > now + interval(throttle))
		return MAX(throttle->rate * RATE_STEP, limit);
	return remaining >= PLENTY_LEFT * limit ? MAX(throttle->rate / RATE_STEP, limit) : limit;
}

static void adapt_pace(struct throttle *throttle, double remaining, long reset, nanos now)
{
	double rate = estimate_rate(throttle, remaining, reset, now);
	nanos ahead = MIN(MAX(throttle->pacer.busy_until - now, 0), burst(throttle));

	/* As much of the burst is spent at the new rate as was at the old. */
	if (rate != throttle->rate)
		throttle->pacer.busy_until = now + (nanos)((double)ahead * throttle->rate / rate);
	throttle->rate = rate;
	if (remaining >= MIN(PLENTY_LEFT * throttle->limit, throttle->limit - 1)) {
		throttle->share = MIN(throttle->share + SHARE_STEP, 1);
	} else if (remaining < LITTLE_LEFT * throttle->limit) {
		throttle->share = MAX(throttle->share * SHARE_CUT, LOWEST_SHARE);
		throttle->pacer.busy_until = MAX(throttle->pacer.busy_until, now + burst(throttle));
	}
}

void throttle_observe(struct throttle *throttle, const struct http_response *response, nanos now)
{
	long limit = http_header_number(response, "RateLimit-Limit");
	long remaining = http_header_number(response, "RateLimit-Remaining");
	long reset = http_header_number(response, "RateLimit-Reset");
	long retry_after = http_header_number(response, "Retry-After");
	bool refused = response->status == 429;
	nanos closed = 0, scarce = 0;

	throttle->refusals = refused ? throttle->refusals + 1 : 0;
	if (retry_after > 0 && (refused || response->status == 503))
		closed = seconds_ahead(now, retry_after);
	else if (refused)
		closed = now + clock_backoff(throttle->refusals, SECOND / 2, 10 * SECOND);
	if (remaining >= 0 && remaining <= (limit > 0 ? limit / 5 : 2))
		scarce = seconds_ahead(now, MAX(reset, 1));
	throttle->closed_until = MAX(throttle->closed_until, closed);
	throttle->scarce_until = MAX(throttle->scarce_until, MAX(scarce, closed));

	/* A gateway's error says nothing of the limit. */
	if (limit > 0 || (response->status && response->status < 500))
		learn_limit(throttle, limit, refused, now);
	/* A guessed pace stays as it is, since no reply could tell it to rise again. */
	if (limit > 0 && remaining >= 0)
		adapt_pace(throttle, (double)remaining, reset, now);
}

nanos throttle_send_time(const struct throttle *throttle, bool background)
{
	return MAX(
		background ? throttle->scarce_until : throttle->closed_until,
		pacer_next(&throttle->pacer, interval(throttle), background ? 0 : burst(throttle)));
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
