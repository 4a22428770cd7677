/* A demand is one reader's need for fresh data. No handler may block, so the answer can be "not
 * yet". The call is then parked, and its demand is made again in each turn of the loop. */
#pragma once
#include <stdbool.h>

#include "base/clock.h"

/* The answer to a demand is 0, an errno, or this: ask again in the next turn of the loop. */
#define PENDING (-1)

/* A lease is the time for which the kernel may keep an answer without asking again. */
#define SHORTEST_LEASE (SECOND / 10)
#define LONGEST_LEASE (30 * SECOND)

struct demand {
	nanos since, now; /* when the reader first asked, and when this attempt is made */
	bool repeated;
	/* These three are kept from one attempt to the next. */
	bool rate_charged; /* it has been counted against a rate limit of ours */
	/* Called with .work if the call ends while PENDING, as when its process is killed. */
	void (*abandon)(void *work);
	void *work;

	bool strict;	   /* a readdir, which with a tiny ttl does not accept data a moment old */
	bool running_only; /* the answer does not depend on the paused sandboxes */
	bool passive;	   /* for READDIRPLUS: worth no request, and not repeated */
	bool following;	   /* its reader has read the file before, and is back for more */
	bool parent_triggers_refresh; /* the directory's shorter lease starts the early refresh */
	nanos lease;		      /* a result: how long the kernel may keep the answer */
	nanos wake;		      /* a result: when to try again even if no reply has come */
};

struct demand demand_new(nanos since, nanos now);
/* Prepares @demand for another attempt. */
void demand_repeat(struct demand *demand, nanos now);
/* Shortens the lease to @lease, but not below SHORTEST_LEASE. */
void demand_limit_lease(struct demand *demand, nanos lease);
/* Has @demand tried again by @time at the latest. */
void demand_wake_by(struct demand *demand, nanos time);
