/* runs.tsv tells who has used what. It has a line for each run of a sandbox, which lasts from a
 * start or a resume until a pause or a kill.
 *
 * It fetches nothing of its own. Each event that ends a run gives a line, and so does each running
 * sandbox in the listing. Events can be late or lack members, so what one does not tell is taken
 * from the sandbox's other events, or from its row in the listing. */
#pragma once
#include "records/history.h"

/* Appends the table to @out. @history is the team's, and has been fetched. The runs under way count
 * until @now, in microseconds since 1970 by the service's clock. It fails with EFBIG, and appends
 * nothing, if the table would be larger than a history may be. */
bool runs_print(struct buffer *out, const struct journal *history, const struct store *store,
		int64_t now, struct fault *fault);
