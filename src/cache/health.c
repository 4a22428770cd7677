#include "cache/health.h"

#include <string.h>

#include "base/log.h"

static bool same_cause(const struct fault *left, const struct fault *right)
{
	return left->code == right->code && strcmp(left->message, right->message) == 0;
}

void health_add(struct health *health, struct activity *activity)
{
	struct activity **end = &health->activities;

	while (*end)
		end = &(*end)->next;
	*end = activity;
}

static bool is_known(const struct health *health, const struct fault *fault)
{
	for (const struct activity *other = health->activities; other; other = other->next)
		if (same_cause(&other->fault, fault))
			return true;
	return false;
}

void health_report(struct health *health, struct activity *activity, const struct fault *fault)
{
	if (health->logging && !is_known(health, fault))
		log_error("%s", fault->message);
	activity->fault = *fault;
}

void health_clear(struct health *health, struct activity *activity)
{
	if (!activity->fault.code)
		return;
	for (struct activity *other = health->activities; other; other = other->next)
		if (other != activity && same_cause(&other->fault, &activity->fault))
			other->fault.code = 0;
	activity->fault.code = 0;
}

const struct fault *health_worst(const struct health *health)
{
	const struct activity *activity = health->activities;

	while (activity && !activity->fault.code)
		activity = activity->next;
	return activity ? &activity->fault : NULL;
}
