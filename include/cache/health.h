/* Remembers what is failing at present, so that each cause is logged once and status.json can name
 * the most important one. */
#pragma once
#include <stdbool.h>

#include "base/fault.h"
#include "records/live_file.h"

/* The things that can fail, in order of importance. */
enum activity {
	ACTIVITY_REFRESH,
	ACTIVITY_RATE_LIMIT,
	ACTIVITY_SWEEP,
	ACTIVITY_PROBE,
	ACTIVITY_GUEST,
	ACTIVITY_LIVE, /* and one more for each further kind of live file */
	ACTIVITY_COUNT = ACTIVITY_LIVE + MOST_LIVE_KINDS,
};

/* All zeroes means that nothing fails and nothing is logged. */
struct health {
	bool logging;
	struct fault faults[ACTIVITY_COUNT];
};

void health_report(struct health *health, enum activity activity, const struct fault *fault);
/* Also clears the others that had the same cause. */
void health_clear(struct health *health, enum activity activity);
/* Lends the most important one, or gives NULL. */
const struct fault *health_worst(const struct health *health);
