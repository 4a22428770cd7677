/* The evidence that one refresh gathers, and what follows from it beside the store. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>

#include "api/queue.h"
#include "cache/fleet/store.h"

/* Which sandboxes the refresh answers for. */
enum scope {
	SCOPE_ALL,
	SCOPE_ACTIVE,  /* all that are not paused, and whatever else it happens to see */
	SCOPE_SETTLED, /* the paused alone: it is too slow to speak for the others */
};

struct observations {
	struct store *store;
	enum scope scope;
	nanos started;
	bool partial; /* the walks leave out a state, so absence may be a change of state */
	VECTOR(struct observation *) all; /* as they came, which is how they lie in memory */
	struct map by_id;
};

/* Holds a reference to each, in the version that the store has if it has one. */
struct suspects {
	struct sandbox **items;
	size_t count, capacity;
};

void observations_add_row(struct observations *observations, cJSON *row, nanos asked);

/* Fills @suspects anew with those that seem gone or paused but may only be in mid-snapshot, and
 * that have not been asked for by ID. */
void observations_find_suspects(const struct observations *observations, struct suspects *suspects);
void suspects_clear(struct suspects *suspects);

/* Adds the detail route's word on @suspect: a body, ENOENT or EOPNOTSUPP. With @only_running, a
 * paused sandbox counts as filtered. Tells whether that overturned what the walks said. */
bool observations_add_detail(struct observations *observations, const struct sandbox *suspect,
			     struct reply *reply, bool only_running);

/* Makes it all known to the store, at once. */
void observations_commit(const struct observations *observations);
void observations_destroy(struct observations *observations);
