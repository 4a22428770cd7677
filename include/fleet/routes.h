/* Declares the routes that describe sandboxes, what is kept of their replies, and how to ask them.
 * None of them can wake a paused sandbox. Each request_ function returns what e2b_send() does. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "api/e2b.h"

#define ROWS_PER_PAGE 100
#define PAGES_FOR(rows) (((rows) + ROWS_PER_PAGE - 1) / ROWS_PER_PAGE)
/* In place of a time: no bound. */
#define ANY_TIME INT64_MIN

extern const struct route list_route;	 /* an array of rows, a page at a time */
extern const struct route list_v1_route; /* the same, of all the running at once */
extern const struct route detail_route;	 /* one row, with more fields */

struct page_query {
	const struct route *route; /* with list_v1_route, nothing below applies */
	enum states states;
	bool ascending;
	int64_t started_after; /* microseconds, inclusive; only with .ascending */
	const char *token;     /* NULL for the first page */
};

/* Of the mount's filters, this sends only the metadata. */
struct request *request_list(struct e2b *api, const struct page_query *query,
			     struct handler handler, nanos now);
struct request *request_detail(struct e2b *api, const char *id, struct handler handler, nanos now);
/* Checks that the body @detail describes the sandbox @id, as a cache or a proxy may mix them up. */
bool detail_is_about(const cJSON *detail, const char *id, struct fault *fault);
/* Cuts a detail down to the fields that a row of the listing has. */
void redact_detail_to_row(cJSON *detail);
