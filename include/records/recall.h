/* A sandbox may have ended before the mount began, or between two refreshes. To recall it is to
 * find it again by its ID, so that gone/ can show it.
 *
 * No route says that an ID is that of an ended sandbox. It is taken for one if it has no detail,
 * but has a history or a log. The reader probably wants those anyway. */
#pragma once
#include "vfs/node.h"

/* Recalls the sandbox whose ID @op looks up, and of which the fleet knows nothing. Any program can
 * make up IDs, so @pacer limits how many are asked about. Returns 0 once the store has the sandbox,
 * ENOENT if it still exists or has left no trace, PENDING, or another errno. */
int recall_sandbox(struct op *op, struct pacer *pacer);
