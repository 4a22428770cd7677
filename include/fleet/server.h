/* Servers differ in which ways of listing they offer. This chooses the route, and remembers what
 * has failed. It forgets that after a while, since one stray error must not slow a mount for good.
 */
#pragma once
#include "fleet/routes.h"

/* All zeroes but .api is ready for use. */
struct server {
	struct e2b *api;
	enum api_version version; /* the newest that has answered; API_AUTO before any has */
	nanos no_v2_until, no_v1_until, no_ranges_until;
};

/* Returns list_route or list_v1_route, for a listing of @states that may take more than @one_page.
 */
const struct route *server_choose_route(const struct server *server, enum states states,
					bool one_page, nanos now);
/* Takes note that @route has failed with @reply, and tells whether the other one can stand in. */
bool server_can_switch(struct server *server, const struct route *route, enum states states,
		       const struct reply *reply, nanos now);
void server_note_answer(struct server *server, const struct route *route);

/* Whether to ask for ranges of time with order=asc and startedAfter. */
bool server_has_ranges(const struct server *server, nanos now);
void server_distrust_ranges(struct server *server, nanos now);
