/* What is going wrong at present, for the log (once for each cause) and for status.json. */
#pragma once
#include <stdbool.h>

#include "base/fault.h"

/* In order of importance. */
enum activity {
	ACTIVITY_REFRESH,
	ACTIVITY_RATE_LIMIT,
	ACTIVITY_SWEEP,
	ACTIVITY_PROBE,
	ACTIVITY_LOGS,
	ACTIVITY_DETAIL,
	ACTIVITY_METRICS_LATEST,
	ACTIVITY_METRICS_HISTORY,
	ACTIVITY_COUNT,
};

/* All zeroes is no activity, and no logging: until the mount is up, main() does the reporting. */
struct health {
	bool logging;
	struct fault faults[ACTIVITY_COUNT];
};

void health_report(struct health *health, enum activity activity, const struct fault *fault);
/* Also clears the others that had the same cause. */
void health_clear(struct health *health, enum activity activity);
/* Lends the most important one, or gives NULL. */
const struct fault *health_worst(const struct health *health);
