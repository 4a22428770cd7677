/* One pass over the API's list. Following the next tokens takes a round trip for each page, so
 * where it can, the pager divides the time axis into ranges and reads them all at once. The pass
 * before tells it where to divide; without one, it guesses from the pages as they come.
 *
 * Some servers list oldest first, ignore the order parameter, or take it for a metadata filter. So
 * the pager trusts no order that the rows themselves do not show. Every sandbox that keeps its
 * state and its startedAt throughout is found, some twice. Times are startedAt in microseconds. */
#pragma once
#include "fleet/routes.h"
#include "fleet/store.h"

/* What the passes so far have shown of the server. A way of listing that has failed is avoided only
 * for a while, since one stray error must not slow a mount for good. All zeroes but .api is ready
 * for use. */
struct server {
	struct e2b *api;
	enum api_version version; /* the newest that has answered; API_AUTO before any has */
	nanos no_v2_until, no_v1_until, no_ranges_until;
};

/* Rising times that divide a list into ranges of just under a page. The owner frees .items. */
struct boundaries {
	int64_t *items;
	size_t count, capacity;
};

/* The caller sets the first group of fields, and may read the second. The rest start as zeroes. It
 * must not move while it is busy. */
struct pager {
	struct server *server;
	struct store *store;
	struct findings *findings; /* where the rows go */
	enum states states;
	int64_t since; /* the earliest start wanted, or ANY_TIME; older rows may come too */
	bool one_page; /* stop after the first page */
	bool background, patient; /* see struct handler; the first also means one page at a time */

	const struct route *route;
	struct fault fault;
	bool overflowed; /* with .one_page: there was more */
	size_t pages;
	size_t rows, skipped; /* with and without a usable ID, before the mount's own filters */
	nanos round_trip;     /* of the latest page */

	bool may_use_ranges;
	size_t splits;
	VECTOR(struct range *) ranges; /* each has a request under way */
	struct boundaries starts;      /* of all the rows */
};

/* Returns list_route or list_v1_route, for a pass over @states. */
const struct route *pager_choose_route(const struct server *server, enum states states,
				       bool one_page, nanos now);
/* @boundaries may be NULL. */
void pager_start(struct pager *pager, const struct boundaries *boundaries, nanos now);
bool pager_is_busy(const struct pager *pager);
/* Makes a pass in the background go on at full speed. */
void pager_hurry(struct pager *pager);
/* Returns the boundaries for the next pass. */
struct boundaries pager_boundaries(struct pager *pager);
/* Cancels what is under way. */
void pager_destroy(struct pager *pager);
