/* Asks the detail route about a refresh's suspects, a round at a time, and adds the answers to its
 * observations. Unlike the list, that route is never behind and hides no sandbox. */
#pragma once
#include "api/e2b.h"
#include "fleet/observations.h"

#define QUESTIONS_A_ROUND 30

struct confirmation_plan {
	struct e2b *api;
	struct observations *observations;
	bool background;
	/* Stop as soon as a whole round bears the list out. The likeliest survivors go first. */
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
