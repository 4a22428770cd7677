/* Paused sandboxes can pile up without limit, so how they are kept fresh depends on how many there
 * are. This module has the states of the paused set, and the sweeps.
 *
 * A paused sandbox changes only by resuming or by deletion, and a resume shows among the running or
 * the newest paused. So where there are many, a refresh reads only the newest. The deletions are
 * found by a sweep, which reads all the paused in the background while the mount is in use. If the
 * mount is idle for so long that the last such reading expires, they are read as on a new mount. */
#pragma once
#include "fleet/set.h"

enum paused_state {
	PAUSED_WITH_RUNNING, /* the fleet fits one page, and the running set stands for all of it */
	PAUSED_UNWANTED,     /* the state filter has no use for them */
	PAUSED_UNKNOWN,	     /* they have not been read, or have expired; readers wait for all */
	PAUSED_FEW,	     /* each refresh reads them all */
	PAUSED_MANY,	     /* each refresh reads the newest, and sweeps read the rest */
	PAUSED_FEW_AGAIN,    /* they are no longer many, but have not all been read since */
};

/* Others may read the fields. It must not move once initialised. */
struct paused {
	enum paused_state state;
	struct set set;
	const struct set *running;
	struct cache *cache;
	struct store *store;

	/* When the last reading of all the paused began and ended, and the first as a date. */
	nanos all_asked, all_read;
	struct timespec as_of;

	struct refresh *sweep; /* NULL unless one is under way */
	bool sweep_wanted;     /* the next need not wait until it is due */
	nanos sweep_retry_at;
	struct activity sweeping;
};

void paused_init(struct paused *paused, const struct set *running);
void paused_destroy(struct paused *paused);

/* Whether the paused are refreshed apart from the running. */
bool paused_have_own_set(const struct paused *paused);
/* Whether a reader of all the paused would have to wait until they have been read anew. */
bool paused_are_unknown(const struct paused *paused, nanos now);
/* Returns what the next refresh of the paused set would read. */
struct refresh_plan paused_plan(const struct paused *paused);
/* Returns the time between sweeps, or 0 if there are none. */
nanos paused_sweep_period(const struct paused *paused);

/* Cancels what is under way, and makes the next reader wait until all have been read anew. */
void paused_start_over(struct paused *paused);
/* Does the same if the paused have expired. Call it before paused_demand(). */
void paused_drop_if_expired(struct paused *paused, nanos now);
/* As set_demand(), for paused that have their own set. It also starts a sweep that is due. */
int paused_demand(struct paused *paused, nanos ttl, struct demand *demand);

/* Gives the paused a set of their own, as the fleet no longer fits one page. */
void paused_separate(struct paused *paused);
/* Takes note of @refresh, which has succeeded and has read all the paused. */
void paused_note_all_read(struct paused *paused, const struct refresh *refresh);
/* As set_succeed(). */
void paused_succeed(struct paused *paused);
/* Asks for a sweep as soon as none is under way, if the paused are swept at all. */
void paused_want_sweep(struct paused *paused);
/* Follows their number, and goes on with the sweeps. Returns as refresh_run() does. */
nanos paused_run(struct paused *paused, nanos now);
