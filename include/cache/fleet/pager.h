/* One pass over the API's pages. It goes newest first; if there is a hurry and much is left, it
 * splits the rest of the time axis into ranges and reads those at once, each oldest first.
 *
 * Every sandbox that keeps its startedAt throughout is reported, some twice. Those created or
 * resumed meanwhile may be missed: refresh.h deals with that. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "api/requests.h"

#define PAGER_MOST_RANGES 8
#define PAGER_MOST_PAGES 20000

/* What walks have learned of the server. It outlives them. */
struct server {
	enum api_version api; /* API_AUTO until a route has answered */
	bool api_is_certain;  /* until then, each walk tries v2 first */
	bool ignores_order;
	bool has_answered;
};

struct pager_result {
	const struct fault *fault; /* NULL on success */
	int64_t newest; /* the latest startedAt as it began; ANY_TIME if there was none */
	size_t pages;
	size_t rows, skipped; /* with and without a usable ID, not counting overlaps */
};

struct pager_plan {
	struct e2b *api;
	struct server *server;
	const struct filter *filter;
	enum states states;
	int64_t since;	       /* startedAt in microseconds, or ANY_TIME; older rows may come too */
	size_t pages_in_a_row; /* before splitting, which costs requests, is considered */
	const unsigned *width; /* how many requests at once; may be changed on the way */
	bool background;

	void *context;
	/* @row has a usable ID. It is on loan for the call, and may be edited. */
	void (*on_row)(void *context, cJSON *row, nanos asked);
	/* The last call. The walk is gone by then. */
	void (*on_end)(void *context, const struct pager_result *result, nanos now);
};

struct pager;

struct pager *pager_start(const struct pager_plan *plan, nanos now);
/* Ends @pager without another call. NULL is fine. */
void pager_cancel(struct pager *pager);
