/* One pass over the API's listing. Following the next tokens takes a round trip for each page, so
 * where it can, the pager divides the time axis into ranges and reads them all at once. The pass
 * before tells it where to divide; without one, it guesses from the pages as they come.
 *
 * It trusts no order that the rows themselves do not show. Every sandbox that keeps its state and
 * its startedAt throughout is reported, some twice. All times are startedAt in microseconds. */
#pragma once
#include "fleet/routes.h"
#include "fleet/server.h"

#define PAGER_MOST_PAGES 20000

/* Rising times that divide a listing into ranges of just under a page. The owner frees .items. */
struct boundaries {
	int64_t *items;
	size_t count, capacity;
};

struct pager_result {
	const struct fault *fault; /* NULL on success */
	bool overflowed;	   /* with .one_page: there was more */
	size_t pages;
	size_t rows, skipped; /* with and without a usable ID, before the mount's own filters */
	struct boundaries boundaries; /* for the next pass; the callee owns them */
};

struct pager_plan {
	struct server *server;
	enum states states;
	int64_t since;			     /* or ANY_TIME; older rows may come too */
	const struct boundaries *boundaries; /* read at the start only; may be NULL */
	bool one_page;
	bool background, patient; /* as in a handler; the first also means one page at a time */

	void *context;
	/* @row has a usable ID. It is on loan for the call, and may be edited. */
	void (*on_row)(void *context, cJSON *row, nanos asked);
	/* The last call. The pager is gone by then. */
	void (*on_end)(void *context, struct pager_result *result, nanos now);
};

struct pager;

struct pager *pager_start(const struct pager_plan *plan, nanos now);
/* Ends @pager without another call. NULL is fine. */
void pager_cancel(struct pager *pager);

const struct route *pager_route(const struct pager *pager);
size_t pager_rows_so_far(const struct pager *pager);
