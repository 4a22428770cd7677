/* Reads the service's lifecycle events as a journal, the file history.tsv. runs.tsv is made from
 * the same events.
 *
 * The routes list the newest first and page by offset, so each new event shifts every page. A round
 * therefore asks for several pages at once that overlap. A page joins, and is used, only if it
 * shares an event with the pages before it, which proves that none was skipped. The next round
 * begins at the first page that did not join.
 *
 * A pass takes no event that is newer than its first page, and fails if its rounds make no
 * progress. So it ends however busy the team is. */
#pragma once
#include "records/event.h"
#include "records/journal.h"

/* The key of the first is a sandbox's ID, and that of the second is "". The owner of their pool is
 * the fleet. */
extern const struct journal_type sandbox_history;
extern const struct journal_type team_history;

/* Lends the events that have a line in @journal, one by one in no order, and then gives NULL.
 * *@cursor starts at 0. */
const struct event *history_next_event(const struct journal *journal, size_t *cursor);
