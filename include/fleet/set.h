/* A set is a part of the fleet that has its own age and its own refreshes: the running sandboxes or
 * the paused ones. This module starts a refresh when a reader needs one, decides whether that
 * reader waits, and records how the refresh has gone. What to read is the fleet's decision. */
#pragma once
#include "fleet/refresh.h"

/* Others may read the fields. */
struct set {
	struct capabilities *server;
	struct checks *checks;
	struct freshness *freshness;
	struct refresh *refresh; /* NULL unless one is under way */
	size_t pages;		 /* how many the next refresh will probably take */
	nanos previous_start;	 /* when the good refresh before the last good one began */
	nanos demanded;		 /* when a reader last needed it */
	bool is_failing; /* its last refresh has failed, and nothing shows that the cause has passed
			  */

	/* As of the last time that all of the set was read. */
	size_t rows, skipped;
	struct boundaries boundaries;
};

void set_init(struct set *set, struct capabilities *server, struct checks *checks);
/* Cancels the refresh under way. */
void set_destroy(struct set *set);
/* Makes @set as it was when it was new. */
void set_reset(struct set *set);
/* Cancels the refresh under way, and makes the next reader wait for another. */
void set_start_over(struct set *set, nanos now);

/* Answers @demand for data of at most @ttl. If a refresh is due, it starts one by @plan. */
int set_demand(struct set *set, const struct refresh_plan *plan, nanos ttl, struct demand *demand);

/* These three free the refresh of @set, which has ended. The last goes on with another by @plan. */
void set_succeed(struct set *set);
void set_fail(struct set *set, nanos now);
void set_replan(struct set *set, const struct refresh_plan *plan, nanos now);
/* Takes the counts of @refresh, which has read all of @set. */
void set_count(struct set *set, struct refresh *refresh);
/* Says that no refresh before the last good one is of any use. */
void set_forget_previous(struct set *set);

/* Says that the cause of the last failure has probably passed. The next reader starts a refresh at
 * once, and waits for it. */
void set_excuse_failure(struct set *set);

/* Whether readers get old data or an error, because refreshes fail or are held back. */
bool set_is_stale(const struct set *set, nanos now);
/* Returns the time until which a Retry-After holds the refresh under way back. */
nanos set_held_until(const struct set *set);
/* Returns when the last refresh ended, whether well or not. */
nanos set_last_outcome(const struct set *set);
/* Returns when a refresh of @scope that no reader waits for may start; FOREVER during another. */
nanos set_earliest_poll(const struct set *set, enum scope scope, nanos now);
