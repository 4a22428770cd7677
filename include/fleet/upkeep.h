/* Starts the refreshes that no reader asks for: the first listing, those of the poll option and of
 * SIGUSR1, and the sweeps that find deleted paused sandboxes in a large fleet. */
#pragma once
#include "fleet/fleet.h"

/* Others may read .sweep. It must not move once initialised. */
struct upkeep {
	struct fleet *fleet;
	bool read_all;	    /* upkeep_read_all() has been called */
	nanos wanted_since; /* of a refresh that it has asked for; FOREVER if there is none */

	struct refresh *sweep;
	bool sweep_wanted;
	nanos sweep_retry_at;
	unsigned listings, rotations; /* the fleet's and the key's counts at the last run */
};

/* @fleet must outlive @upkeep. */
void upkeep_init(struct upkeep *upkeep, struct fleet *fleet);
void upkeep_destroy(struct upkeep *upkeep);

/* Has the whole listing read, by requests that go out after the next upkeep_run(). */
void upkeep_read_all(struct upkeep *upkeep);
/* Starts what is due. Returns when to be called again, even if no reply comes. */
nanos upkeep_run(struct upkeep *upkeep, nanos now);
