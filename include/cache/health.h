/* What is going wrong at present, for the log (once for each cause) and for status.json. */
#pragma once
#include <stdbool.h>

#include "base/fault.h"

/* In order of importance. */
enum trouble {
	TROUBLE_REFRESH,
	TROUBLE_RATE_LIMIT,
	TROUBLE_SWEEP,
	TROUBLE_PROBE,
	TROUBLE_LOGS,
	TROUBLE_DETAIL,
	TROUBLE_METRICS_LATEST,
	TROUBLE_METRICS_HISTORY,
	TROUBLE_COUNT,
};

/* All zeroes is no trouble, and no logging: until the mount is up, main() does the reporting. */
struct troubles {
	bool logging;
	struct fault faults[TROUBLE_COUNT];
};

void troubles_report(struct troubles *troubles, enum trouble trouble, const struct fault *fault);
/* Also clears the others that had the same cause. */
void troubles_clear(struct troubles *troubles, enum trouble trouble);
/* Lends the most important one, or gives NULL. */
const struct fault *troubles_worst(const struct troubles *troubles);
