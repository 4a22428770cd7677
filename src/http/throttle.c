#include "http/throttle.h"

#include <errno.h>

/* A wild header must not silence the mount for days. */
#define LONGEST_HOLD_SECONDS 3600
#define GUESSED_LIMIT 10
#define GUESS_LIFETIME (10 * SECOND)

/* After a rest, this much time's worth of requests may go at once. That leaves half of the server's
 * bucket to others. */
#define BURST (SECOND / 2)
/* These are parts of the limit. */
#define FIRST_RATE 0.9
#define LOWEST_RATE 0.1
#define RATE_STEP 0.02
#define PLENTY_LEFT 0.6
#define LITTLE_LEFT 0.4
/* This is a factor of the rate. */
#define RATE_CUT 0.7

static nanos seconds_ahead(nanos now, long seconds)
{
	return now + MIN(seconds, LONGEST_HOLD_SECONDS) * SECOND;
}

static nanos interval(const struct throttle *throttle)
{
	return throttle->rate > 0 ? (nanos)((double)SECOND / throttle->rate) : 0;
}

static void learn_limit(struct throttle *throttle, long told, bool refused, nanos now)
{
	if (refused)
		throttle->guessed_until = throttle->closed_until + GUESS_LIFETIME;
	long guessed = now < throttle->guessed_until ? GUESSED_LIMIT : 0;
	double limit = (double)(told > 0 ? told : guessed);

	if (limit != throttle->limit) {
		throttle->limit = limit;
		throttle->rate = FIRST_RATE * limit;
		throttle_note_sent(throttle, now);
	}
}

static void adapt_rate(struct throttle *throttle, double remaining, nanos now)
{
	double limit = throttle->limit;

	if (remaining >= PLENTY_LEFT * limit) {
		throttle->rate = MIN(throttle->rate + RATE_STEP * limit, limit);
	} else if (remaining < LITTLE_LEFT * limit) {
		throttle->rate = MAX(throttle->rate * RATE_CUT, LOWEST_RATE * limit);
		throttle->paced_until = MAX(throttle->paced_until, now + BURST);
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
		adapt_rate(throttle, (double)remaining, now);
}

nanos throttle_send_time(const struct throttle *throttle, bool background)
{
	if (background)
		return MAX(throttle->scarce_until, throttle->paced_until);
	return MAX(throttle->closed_until,
		   throttle->paced_until - MAX(BURST - interval(throttle), 0));
}

void throttle_note_sent(struct throttle *throttle, nanos now)
{
	throttle->paced_until = MAX(throttle->paced_until, now) + interval(throttle);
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
