/* Servers differ in how they can list sandboxes. This module remembers what the replies so far have
 * shown of ours, and chooses the route. A way of listing that has failed is avoided only for a
 * while, since one stray error must not slow a mount for good. */
#pragma once
#include "fleet/routes.h"

/* All zeroes but .api is ready for use. Others may read the fields. */
struct capabilities {
	struct e2b *api;
	enum api_version version; /* the newest that has answered; API_AUTO before any has */
	bool omits_state;	  /* the v2 route has sent a row without one */
	nanos no_v2_until, no_v1_until, no_ranges_until;
};

/* Returns list_route or list_v1_route, for a pass over @states. */
const struct route *capabilities_choose_route(const struct capabilities *server, enum states states,
					      bool one_page, nanos now);
void capabilities_note_page(struct capabilities *server, const struct route *route);
/* Takes note that a pass over @states has failed on @route with @reply. Returns the other route if
 * that can stand in, and otherwise NULL. */
const struct route *capabilities_note_failure(struct capabilities *server,
					      const struct route *route, enum states states,
					      const struct reply *reply, nanos now);
/* Takes note that the server has refused or ignored a request for a range of start times. */
void capabilities_avoid_ranges(struct capabilities *server, nanos now);
