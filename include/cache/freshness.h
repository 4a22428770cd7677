/* Decides when data is fresh enough, when to fetch it again, and who has to wait. The listing and
 * every resource follow these same rules, so the record that they go by is private to this module.
 *
 * Data is fresh for ttl. After that it is stale: a reader waits for a new fetch, and gets the stale
 * data only if that fails. After max_stale it has expired, and nobody gets it. */
#pragma once
#include "cache/demand.h"

/* The least ttl for anything but a readdir. With less, one `ls -l` would need a refresh for each
 * name. */
#define MOMENT (SECOND / 5)
/* How long a reader waits for a fetch that will probably fail as slowly as the last one did. */
#define GRACE (SECOND / 5)
/* An older failure says nothing of the present: the laptop may have slept since. */
#define FAILURE_MEMORY (60 * SECOND)

/* How old the data may be, and what is known about the chances of a fetch. */
struct policy {
	nanos ttl, max_stale;
	bool ahead;	    /* refresh in the background from half of ttl on */
	bool held;	    /* the rate limit holds requests back, so stale data is served */
	int expected_error; /* an errno that fetches like this one keep failing with, or 0 */
};

/* How the fetches of one piece of data have gone. */
struct freshness;

/* Returns the record of data that has never been fetched. The caller ends it with free(). */
struct freshness *freshness_new(void);

/* Whether @demand calls for a fetch to begin. Ask this first. */
bool freshness_is_due(const struct freshness *freshness, const struct policy *policy,
		      const struct demand *demand);
/* Returns 0 if the data may be used, PENDING, or the errno to fail with. */
int freshness_answer(const struct freshness *freshness, const struct policy *policy,
		     struct demand *demand);
/* Whether readers will get stale data if a fetch that begins @now fails after a few tries. */
bool freshness_has_fallback(const struct freshness *freshness, const struct policy *policy,
			    nanos now);

/* A fetch begins, and then ends in one of three ways. */
void freshness_begin(struct freshness *freshness, nanos now);
void freshness_succeed(struct freshness *freshness, nanos now);
/* The next attempt comes after a backoff, and no sooner than @least_wait. */
void freshness_fail(struct freshness *freshness, int error, nanos least_wait, nanos now);
/* The fetch that has just failed had only a few tries, because there was stale data to serve.
 * Should that expire, readers wait for further tries until the failures have lasted
 * for @timeout. */
void freshness_note_few_tries(struct freshness *freshness, nanos timeout);
/* The fetch has no outcome, so the next reader begins another. */
void freshness_cancel(struct freshness *freshness);
/* Pages are arriving, so readers wait for this fetch however the last one ended. */
void freshness_note_progress(struct freshness *freshness);

/* Whatever was asked for before @now is stale, even if its reply has yet to come. */
void freshness_make_stale(struct freshness *freshness, nanos now);
/* The data at hand is not served again, even if the next fetch fails. */
void freshness_expire(struct freshness *freshness);
/* Whatever was asked for before @now has expired, even if its reply has yet to come. */
void freshness_invalidate(struct freshness *freshness, nanos now);
/* Forgets both the data and the failures. No fetch may be under way. */
void freshness_reset(struct freshness *freshness);
/* Ends the backoff after a failure by @time at the latest. */
void freshness_retry_by(struct freshness *freshness, nanos time);
/* Says that the data came with the last success of @source, and so has its age. */
void freshness_inherit(struct freshness *freshness, const struct freshness *source);

bool freshness_is_fetching(const struct freshness *freshness);
/* Whether the data is younger than @ttl at @now, and has not been made stale. */
bool freshness_is_fresh(const struct freshness *freshness, nanos ttl, nanos now);
/* Returns the errno of the last fetch, or 0 if that did not fail. */
int freshness_error(const struct freshness *freshness);
/* These two return when the last success began and ended. Both give LONG_AGO if there was none, and
 * the second also if the data has expired. */
nanos freshness_asked(const struct freshness *freshness);
nanos freshness_fetched(const struct freshness *freshness);
/* Returns when the fetch under way began. */
nanos freshness_started(const struct freshness *freshness);
/* These two return when the last fetch failed, and when the next may begin; or else LONG_AGO. */
nanos freshness_failed(const struct freshness *freshness);
nanos freshness_retry_time(const struct freshness *freshness);
