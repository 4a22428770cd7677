/* Builds the requests that change a sandbox. No other request of e2bfs does. Each is sent at most
 * once, and each function returns what e2b_send() does. */
#pragma once
#include "api/e2b.h"

/* The most seconds that request_refresh() may ask for. */
#define LONGEST_REFRESH 3600U

/* Moves the expiry to @seconds from now, but only if that is later. */
struct request *request_refresh(struct e2b *api, const char *id, unsigned seconds,
				struct handler handler, nanos now);
/* Moves the expiry to @seconds from now, even if that is sooner. */
struct request *request_timeout(struct e2b *api, const char *id, unsigned seconds,
				struct handler handler, nanos now);
struct request *request_pause(struct e2b *api, const char *id, struct handler handler, nanos now);
/* It leaves a running sandbox as it is. */
struct request *request_resume(struct e2b *api, const char *id, unsigned seconds,
			       struct handler handler, nanos now);
struct request *request_kill(struct e2b *api, const char *id, struct handler handler, nanos now);
