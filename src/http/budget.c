#include "http/budget.h"

#include "base/log.h"

/* These are percentages of the budget. What the highest rank's burst and the refill leave over is a
 * margin, as requests do not arrive as evenly as they leave. */
#define REFILL_PERCENT 47
static const unsigned burst_percent[] = {
	[RANK_GUESS] = 50,
	[RANK_NORMAL] = 51,
	[RANK_URGENT] = 52,
};

static nanos interval(const struct budget *budget)
{
	return budget->window / (budget->requests * REFILL_PERCENT / 100);
}

nanos budget_send_time(const struct budget *budget, enum rank rank)
{
	unsigned burst = budget->requests * burst_percent[rank] / 100;

	return pacer_next(&budget->pacer, interval(budget), burst * interval(budget));
}

void budget_spend(struct budget *budget, nanos now)
{
	pacer_charge(&budget->pacer, interval(budget), now);
}

void budget_mention(struct budget *budget)
{
	if (budget->was_mentioned)
		return;
	budget->was_mentioned = true;
	log_notice(
		"large jobs are slowed to keep within the budget of %u requests to %s in %.0f s, "
		"as E2B's limit is shared by all behind this address",
		budget->requests, budget->recipient, clock_seconds(budget->window));
}
