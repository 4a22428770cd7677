/* Keeps what the server has said of its rate limit. The team shares that limit with production,
 * so e2bfs must hold back before the server refuses. */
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
/* Fills in @fault as a 429 from the service called @name does. */
void throttle_explain(struct fault *fault, const char *name);
