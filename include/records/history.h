/* Reads the service's lifecycle events as a journal, the file history.tsv.
 *
 * The routes list the newest first and page by offset, so each new event shifts every page. A round
 * asks for several overlapping pages at once, and a page counts only if it shares an event with
 * those before it. Where a shift has left a gap, the next round begins. */
#pragma once
#include "records/journal.h"

/* Their keys are a sandbox's ID, and "". The owner of their pool is a struct event_filter. */
extern const struct journal_type sandbox_history, team_history;
