/* Paces the requests for one route. The server has a token bucket for it, which the team shares
 * with its production and its other mounts. The replies give the bucket's size, what is left in it
 * and when it will be full, but neither its rate nor who else uses it. So the rate is estimated,
 * and our share of it rises slowly while much is left and falls quickly when little is. A fixed
 * share would be too slow for one mount and too much for three. */
#pragma once
#include "base/clock.h"
#include "http/message.h"

/* All zeroes is a throttle that holds nothing back. */
struct throttle {
	nanos closed_until;  /* until then no request goes out */
	nanos scarce_until;  /* until then no background request goes out */
	nanos guessed_until; /* until then a limit is assumed, as a 429 has named none */
	struct pacer pacer;
	double limit;	    /* the bucket's size; 0 while none is known */
	double rate, share; /* of its refill, in requests a second, and the part that we take */
	unsigned refusals;  /* 429s in a row */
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
