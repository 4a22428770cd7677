/* Tells a route that fails from a sandbox that does. A glob over a thousand logs should not wait
 * for a silent route a thousand times, but one silent sandbox must not fail another's log. So only
 * the same error from several different sandboxes, while none succeeds, blames the route. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define STREAK_THAT_BLAMES_ROUTE 6

/* All zeroes is no failure. */
struct streak {
	uint64_t ids[STREAK_THAT_BLAMES_ROUTE]; /* the hashes of those that have failed */
	unsigned count;
	int error;
	nanos latest;	 /* failure */
	nanos succeeded; /* when a fetch last did */
};

/* The fetch for @id that has failed had begun at @started. */
void streak_note_failure(struct streak *streak, const char *id, int error, nanos started,
			 nanos now);
void streak_note_success(struct streak *streak, nanos now);
/* The errno that the route itself keeps failing with, or 0. */
int streak_route_error(const struct streak *streak, nanos now);
