/* Ages and deadlines. Dates are in timestamp.h. */
#pragma once
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

/* A duration, or an instant on clock_now()'s scale. */
typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
/* Far enough from the type's ends that sums and differences cannot overflow. */
#define FOREVER (INT64_MAX / 4)
#define LONG_AGO (-FOREVER)

/* Runs on during suspend, so that data from before a night's sleep is a night old. */
nanos clock_now(void);
double clock_seconds(nanos duration);

/* The wait after @failures in a row: @first, doubling up to @most, less up to half at random. */
nanos clock_backoff(unsigned failures, nanos first, nanos most);
