/* Gathers what the replies of one refresh say of each sandbox, so that the store can change all at
 * once. It also finds the suspects: the sandboxes on which the list's word is not enough. */
#pragma once
#include "fleet/store.h"
#include "http/queue.h"

/* What a refresh reads. A sandbox that is in scope and not listed seems to be gone. */
enum scope {
	SCOPE_ONE_PAGE, /* all of a fleet that fits one page */
	SCOPE_RUNNING,
	SCOPE_PAUSED,
	SCOPE_NEWEST_PAUSED, /* a part of unknown extent, so an absence means nothing */
};

/* The caller sets the first four, and the rest starts as zeroes. */
struct observations {
	struct store *store;
	enum scope scope;
	nanos started;
	bool only_running;		  /* the server has no list of the paused */
	VECTOR(struct observation *) all; /* in the order of arrival, and so of memory */
	struct map by_id;
};

/* Holds a reference to each, in the version that the store has if it has one. */
struct suspects {
	struct sandbox **items;
	size_t count, capacity;
};

void observations_add_row(struct observations *observations, cJSON *row, nanos asked);

/* Fills @suspects anew with those that are missing or that store_doubts(), unless the detail route
 * has answered for them. */
void observations_find_suspects(const struct observations *observations, struct suspects *suspects);
void suspects_clear(struct suspects *suspects);

/* Adds the detail route's word on @suspect: a body or ENOENT. Tells whether the sandbox would have
 * been shown wrongly without it. */
bool observations_add_detail(struct observations *observations, const struct sandbox *suspect,
			     struct reply *reply);

/* Makes it all known to the store. For a suspect that is left, the list's word counts. */
void observations_commit(const struct observations *observations);
void observations_destroy(struct observations *observations);
