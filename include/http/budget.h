/* E2B counts requests by IP address, so a mount shares that limit with all else behind the address,
 * production included. No reply tells how much of it is left. So the mount keeps to a fixed part of
 * it, which is its budget.
 *
 * A budget is a token bucket. Half of it may be spent at once, so that an ordinary job is never
 * slowed, and the other half is the rate of refill. */
#pragma once
#include <stdbool.h>

#include "base/clock.h"

/* Each rank may empty the bucket a little further than the one before. So it never waits behind
 * those of a lower rank. */
enum rank {
	RANK_GUESS,
	RANK_NORMAL,
	RANK_URGENT,
};

/* The owner sets the first three. The rest start as zeroes. */
struct budget {
	const char *recipient; /* for the log, as in "the API" */
	unsigned requests;     /* the most that are sent in any .window */
	nanos window;

	struct pacer pacer;
	bool was_mentioned;
};

/* Returns when a request of @rank may go out. */
nanos budget_send_time(const struct budget *budget, enum rank rank);
void budget_spend(struct budget *budget, nanos now);
/* Says in the log that requests are being slowed, unless that has been said before. */
void budget_mention(struct budget *budget);
