/* Makes one pass over the API's list. Following the next tokens takes a round trip for each page,
 * so where it can, the pager divides the time axis into ranges and reads them all at once. The pass
 * before tells it where to divide. Without one, it guesses from the pages as they come.
 *
 * Some servers list oldest first, ignore the order parameter, or take it for a metadata filter. So
 * the pager trusts no order that the rows themselves do not show. Every sandbox that keeps its
 * state and its startedAt throughout is found, some twice. Times are startedAt in microseconds. */
#pragma once
#include "fleet/capabilities.h"
#include "fleet/store.h"
#include "fleet/tally.h"

/* The caller sets the first group of fields, and may read the second. The rest start as zeroes. It
 * must not move while it is busy. */
struct pager {
	struct capabilities *server;
	struct store *store;
	struct reports *reports; /* where the rows go */
	enum states states;
	int64_t since;	 /* the earliest start wanted, or ANY_TIME; older rows may come too */
	bool one_page;	 /* stop after the first page */
	bool background; /* as in struct handler; it also means one page at a time */
	bool patient, has_fallback; /* as in struct handler */

	const struct route *route;
	struct fault fault;
	bool was_cut_short; /* as in the reply that had that fault */
	bool overflowed;    /* with .one_page: there was more */
	size_t pages;
	struct tally tally;
	nanos round_trip; /* of the latest page */

	bool may_use_ranges;
	size_t splits;
	VECTOR(struct range *) ranges; /* each has a request under way */
};

/* @boundaries may be NULL. */
void pager_start(struct pager *pager, const struct boundaries *boundaries, nanos now);
bool pager_is_busy(const struct pager *pager);
/* Makes a pass in the background go on at full speed. */
void pager_hurry(struct pager *pager);
/* Cancels what is under way. */
void pager_destroy(struct pager *pager);
