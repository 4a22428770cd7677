/* The one clock for ages and deadlines. It never goes back. Dates are in timestamp.h. */
#pragma once
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

/* A duration, or an instant on clock_now()'s scale. */
typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
/* These are far enough from the type's limits that sums and differences cannot overflow. */
#define FOREVER (INT64_MAX / 4)
#define LONG_AGO (-FOREVER)

/* Counts time in suspend too, so that cached data expires while a laptop sleeps. */
nanos clock_now(void);
double clock_seconds(nanos duration);

/* Returns the wait after @failures in a row. It starts at @first and doubles up to @most, and a
 * random jitter then takes off up to half. */
nanos clock_backoff(unsigned failures, nanos first, nanos most);

/* Spaces events an interval apart on average, and lets several go at once after an idle time. All
 * zeroes is an idle pacer. */
struct pacer {
	nanos busy_until; /* when the events so far would end if each took its whole interval */
};

/* Returns when the next event may happen. Up to @burst / @interval of them may happen at once. */
nanos pacer_next(const struct pacer *pacer, nanos interval, nanos burst);
void pacer_charge(struct pacer *pacer, nanos interval, nanos now);
