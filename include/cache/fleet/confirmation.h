/* Asks by ID about a refresh's suspects, a few at a time, and adds the answers to its observations.
 */
#pragma once
#include <stdbool.h>

#include "api/e2b.h"
#include "cache/fleet/observations.h"

struct confirmation_plan {
	struct e2b *api;
	struct observations *observations;
	bool only_running; /* as for observations_add_detail() */
	bool background;
	/* Two walks agree on many suspects. Those whose end has no ready explanation are still
	 * asked about, within a bound; the others only until a whole round bears the walks out. */
	bool sampling;

	void *context;
	/* The last call; the confirmation is gone by then. @fault is that of a request that failed,
	 * or NULL. */
	void (*on_end)(void *context, const struct fault *fault, nanos now);
};

struct confirmation;

/* Takes over @suspects, of which there is at least one, leaving that empty. */
struct confirmation *confirmation_start(const struct confirmation_plan *plan,
					struct suspects *suspects, nanos now);
/* Ends it without another call. NULL is fine. */
void confirmation_cancel(struct confirmation *confirmation);
