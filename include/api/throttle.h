/* What the server has told us of the rate limit, which the team shares with production. */
#pragma once
#include "api/http.h"
#include "base/clock.h"

/* All zeroes is a throttle that holds nothing back. */
struct throttle {
	nanos closed_until; /* no request at all */
	nanos scarce_until; /* no background work */
	nanos narrow_until; /* one page of a listing at a time */
	unsigned refusals;  /* 429s in a row */
};

void throttle_observe(struct throttle *throttle, const struct http_response *response, nanos now);
