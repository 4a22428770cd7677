#include "http/lane.h"

void lane_charge(struct lane *lane, nanos now)
{
	budget_spend(lane->service->budget, now);
	throttle_note_sent(&lane->throttle, now);
}

void lane_learn_connection_limit(struct lane *lane, unsigned server_limit)
{
	unsigned half = MAX(server_limit / 2, 1);

	lane->limit = MIN(lane->limit, half);
	lane->connections_are_scarce = true;
}
