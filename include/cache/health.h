/* Remembers what is failing at present, so that each cause is logged once and status.json can name
 * the most important one. */
#pragma once
#include <stdbool.h>

#include "base/fault.h"

/* Something that can fail, such as the refreshing of the listing. */
struct activity {
	struct activity *next;
	struct fault fault; /* of its last attempt; the code is 0 while it works */
};

/* All zeroes means that nothing fails and nothing is logged. */
struct health {
	bool logging; /* until the mount is up, main() reports a failure instead */
	struct activity *activities;
};

/* Activities are added in order of importance. @activity must last as long as @health is used. */
void health_add(struct health *health, struct activity *activity);
void health_report(struct health *health, struct activity *activity, const struct fault *fault);
/* Also clears the other activities that have the same fault. */
void health_clear(struct health *health, struct activity *activity);
/* Lends the most important fault, or gives NULL. */
const struct fault *health_worst(const struct health *health);
