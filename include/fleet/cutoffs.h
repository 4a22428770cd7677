/* The list is served by replicas that may be behind. For a while after a sandbox has been killed or
 * paused, or has had its timeout shortened, the list may therefore still have its old row, which
 * would look like news. A cutoff says up to which run a sandbox's rows are out of date. */
#pragma once
#include "base/string_map.h"
#include "fleet/sandbox.h"

/* Beyond this many, the oldest are forgotten. */
#define MOST_CUTOFFS 4096

/* All zeroes is empty. */
struct cutoffs {
	struct string_map by_id; /* oldest first */
};

void cutoffs_destroy(struct cutoffs *cutoffs);

/* In these three, @asked is when the request that brought the news went out. The first is for a run
 * that has ended or will end sooner, and the second for a sandbox that we have seen end. The third
 * is for an ID that we never knew and that the API did not find, so it may be yet to come. */
void cutoffs_add_run(struct cutoffs *cutoffs, const struct sandbox *old, nanos asked);
void cutoffs_add_gone(struct cutoffs *cutoffs, const char *id, nanos asked);
void cutoffs_add_unknown(struct cutoffs *cutoffs, const char *id, nanos asked);

/* Returns when the news of the last cutoff of @id was asked for, or LONG_AGO. */
nanos cutoffs_time(const struct cutoffs *cutoffs, const char *id);
/* Whether @row, which was @asked for then, may come from a replica that has missed a cutoff. */
bool cutoffs_cover(const struct cutoffs *cutoffs, const struct sandbox *row, nanos asked);
/* Whether we have lately seen @id end. */
bool cutoffs_say_gone(const struct cutoffs *cutoffs, const char *id, nanos now);
