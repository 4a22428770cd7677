/* Brings one scope of the store up to date. It reads the list to its end and commits the rows that
 * can be believed. The other rows and the missing sandboxes are the suspects, and it asks the
 * detail route about those, in rounds. It does not wait for a reply that is late, and that sandbox
 * alone stays as it was.
 *
 * In two cases the list is believed about a suspect, after it has been read a second time: if the
 * doubt has lasted too long, and if very many sandboxes have stopped at once and a sample of them
 * agrees with the list. See doubts_defer() for what happens then. */
#pragma once
#include "fleet/doubts.h"
#include "fleet/pager.h"

/* What a refresh reads. A sandbox that is in scope and not listed is a suspect. */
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

/* Others may read the fields. */
struct refresh {
	struct doubts *doubts;
	enum scope scope;
	nanos started;
	/* The first pass is that of the scope. The latest has the fault, if the refresh fails. */
	struct pager passes[3], *pass;
	size_t pass_count;
	size_t pages;		  /* of all the passes that have ended */
	struct findings findings; /* once the passes have ended, only the suspects */
	size_t round, asked;	  /* the present round has the suspects from .round up to .asked */
	bool looked_twice;	  /* the list has been read again for the suspects */
	bool sampling; /* there are too many suspects to ask about each before readers go on */
	bool asking;   /* the passes have ended, and a round is under way */
	bool ended;
};

/* The caller frees the result. Earlier refreshes have seen every sandbox that started before
 * @seen_until, in microseconds by the service's clock. @boundaries go to pager_start(). */
struct refresh *refresh_start(struct server *server, struct doubts *doubts, enum scope scope,
			      const struct boundaries *boundaries, int64_t seen_until, nanos now);
/* Goes on with the replies that have come. Returns when to be called again if no more come. */
nanos refresh_run(struct refresh *refresh, nanos now);
/* Cancels what is under way. NULL is fine. */
void refresh_free(struct refresh *refresh);
/* Lends the throttle of the list route that @refresh is using; for NULL, one that is open. */
const struct throttle *refresh_throttle(const struct refresh *refresh);
