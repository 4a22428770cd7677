#include "api/throttle.h"

#include <errno.h>

/* A wild header must not silence the mount for days. */
#define LONGEST_HOLD_SECONDS 3600
#define NARROW_FOR (30 * SECOND)

static nanos seconds_ahead(nanos now, long seconds)
{
	return now + MIN(seconds, LONGEST_HOLD_SECONDS) * SECOND;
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
	if (remaining >= 0 && remaining <= MAX(limit / 5, 2))
		scarce = seconds_ahead(now, MAX(reset, 1));

	throttle->closed_until = MAX(throttle->closed_until, closed);
	throttle->scarce_until = MAX(throttle->scarce_until, MAX(scarce, closed));
	throttle->narrow_until =
		MAX(throttle->narrow_until, refused ? closed + NARROW_FOR : scarce);
}

void throttle_explain(struct fault *fault, const char *name)
{
	fault_set(fault, EIO,
		  "%s's rate limit is used up (HTTP 429); wait, and raise ttl if it recurs", name);
}
