/* Decides when data is fresh enough, when to fetch it again, and who has to wait. The listing and
 * every resource follow these same rules. */
#pragma once
#include <stdbool.h>

#include "base/clock.h"

/* The answer to a demand is 0, an errno, or this: ask again in the next turn of the loop. */
#define PENDING (-1)

/* A lease is the time for which the kernel may keep an answer without asking again. */
#define SHORTEST_LEASE (SECOND / 10)
#define LONGEST_LEASE (30 * SECOND)
/* The least ttl for anything but a readdir. With less, one `ls -l` would need a refresh for each
 * name. */
#define MOMENT (SECOND / 5)
/* How long a reader waits for a fetch that will probably fail as slowly as the last one did. */
#define GRACE (SECOND / 5)
/* An older failure says nothing of the present: the laptop may have slept since. */
#define FAILURE_MEMORY (60 * SECOND)

/* A reader's need for fresh data. It is tried again, after demand_repeat(), until the answer is not
 * PENDING. */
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
void demand_repeat(struct demand *demand, nanos now);

/* How old the data may be, and what is known about the chances of a fetch. */
struct policy {
	nanos ttl, max_stale;
	bool ahead;	    /* refresh in the background from half of ttl on */
	bool held;	    /* the rate limit holds requests back, so stale data is served */
	int expected_error; /* an errno that fetches like this one keep failing with, or 0 */
};

/* How the fetches of one piece of data have gone. */
struct freshness {
	nanos asked, fetched; /* when the last success began and ended */
	nanos started;	      /* when the fetch under way began */
	nanos failed, retry_at;
	unsigned failures; /* in a row */
	int error;	   /* of the last of those */
	bool failed_slowly;
	bool busy;
};

#define FRESHNESS_NONE                                                                             \
	((struct freshness){ .asked = LONG_AGO, .fetched = LONG_AGO, .failed = LONG_AGO })

/* Whether @demand calls for a fetch to begin. Ask this first. */
bool freshness_is_due(const struct freshness *freshness, const struct policy *policy,
		      const struct demand *demand);
/* 0 if the data may be used, PENDING, or the errno to fail with. */
int freshness_answer(const struct freshness *freshness, const struct policy *policy,
		     struct demand *demand);

void freshness_begin(struct freshness *freshness, nanos now);
void freshness_succeed(struct freshness *freshness, nanos now);
/* The next attempt comes after a backoff, and no sooner than @least_wait. */
void freshness_fail(struct freshness *freshness, int error, nanos least_wait, nanos now);
