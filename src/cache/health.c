#include "cache/health.h"

#include <string.h>

#include "base/log.h"

static bool same_cause(const struct fault *left, const struct fault *right)
{
	return left->code == right->code && strcmp(left->message, right->message) == 0;
}

void troubles_report(struct troubles *troubles, enum trouble trouble, const struct fault *fault)
{
	bool known = false;

	for (int i = 0; i < TROUBLE_COUNT; i++)
		known = known || same_cause(&troubles->faults[i], fault);
	if (!known && troubles->logging)
		log_error("%s", fault->message);
	troubles->faults[trouble] = *fault;
}

void troubles_clear(struct troubles *troubles, enum trouble trouble)
{
	if (!troubles->faults[trouble].code)
		return;
	struct fault over = troubles->faults[trouble];

	for (int i = 0; i < TROUBLE_COUNT; i++)
		if (same_cause(&troubles->faults[i], &over))
			troubles->faults[i].code = 0;
	if (trouble == TROUBLE_REFRESH && troubles->logging)
		log_notice("the API answers again");
}

const struct fault *troubles_worst(const struct troubles *troubles)
{
	for (int i = 0; i < TROUBLE_COUNT; i++)
		if (troubles->faults[i].code)
			return &troubles->faults[i];
	return NULL;
}
