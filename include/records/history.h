/* Reads the service's lifecycle events as a journal, the file history.tsv.
 *
 * The routes list the newest first and page by offset, so each new event shifts every page. A round
 * asks for several overlapping pages at once. A page joins, and is used, only if it shares an event
 * with the pages before it. The next round begins at the first page that did not join.
 *
 * A pass takes no event that is newer than its first page, and fails if its rounds make no
 * progress. So it ends however busy the team is. */
#pragma once
#include "records/journal.h"

/* Their keys are a sandbox's ID, and "". The owner of their pool is the fleet. */
extern const struct journal_type sandbox_history, team_history;
