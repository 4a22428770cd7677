#include "cache/demand.h"

struct demand demand_new(nanos since, nanos now)
{
	return (struct demand){
		.since = since,
		.now = now,
		.lease = LONGEST_LEASE,
		.wake = FOREVER,
	};
}

void demand_repeat(struct demand *demand, nanos now)
{
	struct demand last = *demand;

	*demand = demand_new(last.since, now);
	demand->repeated = true;
	demand->rate_charged = last.rate_charged;
	demand->abandon = last.abandon;
	demand->work = last.work;
}

void demand_limit_lease(struct demand *demand, nanos lease)
{
	demand->lease = MIN(demand->lease, MAX(lease, SHORTEST_LEASE));
}

void demand_wake_by(struct demand *demand, nanos time)
{
	demand->wake = MIN(demand->wake, time);
}
