/* Builds the requests that change a sandbox. No other request of e2bfs does. */
#pragma once
#include "api/e2b.h"

/* The most seconds that ROUTE_REFRESH may ask for. */
#define LONGEST_REFRESH 3600U

/* As e2b_send(), for one of these routes. The request is sent at most once.
 *   ROUTE_REFRESH  moves the expiry to @seconds from now, but only if that is later.
 *   ROUTE_TIMEOUT  moves it there even if that is sooner.
 *   ROUTE_RESUME   starts a run of @seconds, and leaves a running sandbox as it is.
 *   ROUTE_PAUSE and ROUTE_KILL ignore @seconds. */
struct request *request_command(struct e2b *api, enum route route, const char *id, unsigned seconds,
				struct handler handler, nanos now);
