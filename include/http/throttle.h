/* Paces the requests for one route. The team shares the route's rate limit with its production and
 * its other mounts, and the only sign of them is how much of the limit each reply says is left. So
 * the pace rises slowly while much is left, and falls quickly when little is. */
#pragma once
#include "base/clock.h"
#include "http/transfer.h"

/* All zeroes is a throttle that holds nothing back. */
struct throttle {
	nanos closed_until; /* no request at all */
	nanos scarce_until; /* no request that nobody waits for */
	nanos paced_until; /* each request moves this on; it may run a burst ahead of the present */
	nanos guessed_until; /* for a server that refuses without naming its limit */
	double limit, rate;  /* in requests a second; 0 while no limit is known */
	unsigned refusals;   /* 429s in a row */
};

void throttle_observe(struct throttle *throttle, const struct http_response *response, nanos now);
/* When the next request may go out. One in the @background gets no part of the burst. */
nanos throttle_send_time(const struct throttle *throttle, bool background);
void throttle_note_sent(struct throttle *throttle, nanos now);

bool throttle_is_closed(const struct throttle *throttle, nanos now);
/* Whether the limit is nearly used up, or the throttle is closed. */
bool throttle_is_scarce(const struct throttle *throttle, nanos now);
/* Fills in @fault as a 429 from the service called @name does. */
void throttle_explain(struct fault *fault, const char *name);
