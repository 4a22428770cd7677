/* Puts the state of the listing into words and figures, for status.json and for mounting. */
#pragma once
#include "fleet/upkeep.h"

/* How the first request went: 0, PENDING, or an errno with @fault filled in. */
int fleet_access(const struct fleet *fleet, struct fault *fault);
/* "loading", "ok", "stale" or "failing". */
const char *fleet_state(const struct fleet *fleet, nanos now);
/* The rows that a first listing or a sweep has read so far; -1 if neither is under way. */
long fleet_progress(const struct upkeep *upkeep);
/* Whether a refresh or a sweep is waiting to try again after a 429. */
bool fleet_is_refused(const struct upkeep *upkeep);
