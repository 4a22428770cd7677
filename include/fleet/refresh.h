/* A refresh brings one scope of the store up to date, in two steps.
 *
 * First it reads the list to its end, reports each sandbox that the list lacks, and commits the
 * reports that show a step forward. Then it has the other, unconfirmed reports checked by the
 * detail route (rounds.h). A sandbox that was killed is such a report, and its check's 404 makes it
 * gone. */
#pragma once
#include "fleet/pager.h"
#include "fleet/rounds.h"

#define MOST_PASSES 4

/* What a refresh reads. */
enum scope {
	SCOPE_ONE_PAGE, /* all of a fleet that fits one page */
	SCOPE_RUNNING,
	SCOPE_PAUSED,
	SCOPE_NEWEST_PAUSED, /* a part of unknown extent, so an absence means nothing */
	SCOPE_SWEEP,	     /* all the paused, in the background */
	/* All the paused, while we know too little of them to notice one that resumes meanwhile. So
	 * the refresh ends by reading all that have started since the running were read. */
	SCOPE_PAUSED_ANEW,
};

struct refresh_plan {
	enum scope scope;
	const struct boundaries *boundaries; /* as for pager_start() */
	nanos seen_until;  /* earlier refreshes have seen every sandbox that started before this */
	bool has_fallback; /* if it fails, its readers get older data */
};

enum refresh_state {
	REFRESH_READING,  /* a pass over the list is under way */
	REFRESH_CHECKING, /* a round of checks is under way */
	/* It ends in one of these. */
	REFRESH_SUCCEEDED,
	REFRESH_FAILED,	    /* the fault is in .pass */
	REFRESH_OVERFLOWED, /* the fleet does not fit SCOPE_ONE_PAGE */
};

/* Others may read the fields. */
struct refresh {
	struct capabilities *server;
	struct checks *checks;
	struct store *store;
	enum scope scope;
	enum refresh_state state;
	nanos started;
	bool has_fallback;
	/* The time from which its age counts. That is its end, unless the daemon was stopped
	 * meanwhile. Its first pages are then as old as the stop, and so it is the time before
	 * that. */
	nanos read_at;
	nanos lost_time; /* queue_lost_time() at the start */

	struct pager passes[MOST_PASSES]; /* the first reads the scope itself */
	size_t pass_count;
	struct pager *pass; /* the latest one that has started */
	size_t pages;	    /* of all the passes that have ended */
	bool has_read_twice;

	struct reports reports; /* while it is checking, only the unconfirmed ones */
	struct rounds rounds;
};

/* The caller ends the result with refresh_free(). */
struct refresh *refresh_start(struct capabilities *server, struct checks *checks,
			      const struct refresh_plan *plan, nanos now);
/* Goes on with the replies that have come. Returns when to be called again if no more come. */
nanos refresh_run(struct refresh *refresh, nanos now);
/* Returns what @refresh reads, in words. */
const char *refresh_name(const struct refresh *refresh);
bool refresh_has_ended(const struct refresh *refresh);
/* Returns how many rows in the scope of @refresh, which has ended, had no usable ID. */
size_t refresh_skipped(const struct refresh *refresh);
/* Cancels what is under way. NULL is fine. */
void refresh_free(struct refresh *refresh);

/* Lends the throttle of the list route that @refresh is using; for NULL, one that is open. */
const struct throttle *refresh_throttle(const struct refresh *refresh);
/* Lends the throttle of the route that a refresh of @scope would take if it started @now. */
const struct throttle *refresh_next_throttle(const struct capabilities *server, enum scope scope,
					     nanos now);
