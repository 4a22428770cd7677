#include "base/clock.h"

#include <stdlib.h>
#include <time.h>

#define JITTER_STEPS 256

nanos clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

double clock_seconds(nanos duration)
{
	return (double)duration / (double)SECOND;
}

nanos clock_backoff(unsigned failures, nanos first, nanos most)
{
	nanos wait = first;

	for (unsigned i = 1; i < failures && wait < most; i++)
		wait *= 2;
	wait = MIN(wait, most);

	nanos jitter = wait / 2 / JITTER_STEPS * (random() % JITTER_STEPS);

	return wait - jitter;
}

nanos pacer_next(const struct pacer *pacer, nanos interval, nanos burst)
{
	return pacer->busy_until - MAX(burst - interval, 0);
}

void pacer_charge(struct pacer *pacer, nanos interval, nanos now)
{
	pacer->busy_until = MAX(pacer->busy_until, now) + interval;
}
