/* Builds the requests for the listing and for one sandbox. Neither can wake a paused sandbox.
 * Each function returns what e2b_send() does. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "api/e2b.h"

#define ROWS_PER_PAGE 100
#define PAGES_FOR(rows) (((rows) + ROWS_PER_PAGE - 1) / ROWS_PER_PAGE)
/* In place of a time: no bound. */
#define ANY_TIME INT64_MIN

struct page_query {
	enum route route; /* with ROUTE_LIST_V1, nothing below applies */
	enum states states;
	bool ascending;
	int64_t started_after; /* microseconds, inclusive; only with .ascending */
	const char *token;     /* NULL for the first page */
};

/* Of the mount's filters, this sends only the metadata. */
struct request *request_list(struct e2b *api, const struct page_query *query,
			     struct handler handler, nanos now);
struct request *request_detail(struct e2b *api, const char *id, struct handler handler, nanos now);
