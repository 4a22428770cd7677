/* Brings one scope of the store up to date. It reads the list to its end, commits all that can be
 * believed, and asks the detail route about the rest, the suspects. It does not wait for an answer
 * that is late, and that sandbox alone stays as it was.
 *
 * The list's word is taken for a suspect in two cases, each after a second look at the list: if its
 * doubt has lasted too long, and if very many have stopped at once and a sample agrees with the
 * list. See doubts_defer() for what happens then. */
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
	bool looked_twice;
	bool sampling; /* there are too many suspects to ask about each before readers go on */
	bool asking, ended;
};

/* Some refresh has seen every sandbox that started before @seen_until, by the service's clock.
 * @boundaries are as for a pager. */
struct refresh *refresh_start(struct server *server, struct doubts *doubts, enum scope scope,
			      const struct boundaries *boundaries, int64_t seen_until, nanos now);
/* Goes on with the replies that have come. Returns when to be called again if no more come. */
nanos refresh_run(struct refresh *refresh, nanos now);
/* Cancels what is under way. NULL is fine. */
void refresh_free(struct refresh *refresh);
/* Lends the throttle of the list route that @refresh is using; for NULL, one that is open. */
const struct throttle *refresh_throttle(const struct refresh *refresh);
