#include "cache/health.h"

#include <string.h>

#include "base/log.h"

static bool same_cause(const struct fault *left, const struct fault *right)
{
	return left->code == right->code && strcmp(left->message, right->message) == 0;
}

void health_report(struct health *health, enum activity activity, const struct fault *fault)
{
	bool known = false;

	for (int i = 0; i < ACTIVITY_COUNT; i++)
		known = known || same_cause(&health->faults[i], fault);
	if (!known && health->logging)
		log_error("%s", fault->message);
	health->faults[activity] = *fault;
}

void health_clear(struct health *health, enum activity activity)
{
	if (!health->faults[activity].code)
		return;
	struct fault over = health->faults[activity];

	for (int i = 0; i < ACTIVITY_COUNT; i++)
		if (same_cause(&health->faults[i], &over))
			health->faults[i].code = 0;
	if (activity == ACTIVITY_REFRESH && health->logging)
		log_notice("the API answers again");
}

const struct fault *health_worst(const struct health *health)
{
	for (int i = 0; i < ACTIVITY_COUNT; i++)
		if (health->faults[i].code)
			return &health->faults[i];
	return NULL;
}
