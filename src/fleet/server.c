#include "fleet/server.h"

#include <errno.h>

/* A way of listing that has failed is tried again after this long. */
#define RETRY_INTERVAL (30 * SECOND)

static bool may_choose(const struct server *server)
{
	return server->api->config->api == API_AUTO;
}

/* The v1 route gives all running sandboxes in one reply, and has a rate limit of its own. */
const struct route *server_choose_route(const struct server *server, enum states states,
					bool one_page, nanos now)
{
	bool lacks_v2 = server->api->config->api == API_V1 || now < server->no_v2_until;
	bool has_v1 = may_choose(server) && now >= server->no_v1_until &&
		      !throttle_is_closed(e2b_throttle(server->api, &list_v1_route), now);

	return lacks_v2 || (has_v1 && states == STATES_RUNNING && !one_page) ? &list_v1_route
									     : &list_route;
}

bool server_can_switch(struct server *server, const struct route *route, enum states states,
		       const struct reply *reply, nanos now)
{
	if (route == &list_v1_route) {
		/* After a timeout no time is left for pages, but the next refresh takes them. */
		if (reply->status || reply->fault.code == ETIMEDOUT)
			server->no_v1_until = now + RETRY_INTERVAL;
		return reply->status && server->version == API_V2;
	}
	/* The v1 route lists no paused sandboxes, which must not pass for there being none. */
	if (!may_choose(server) || server->version == API_V2 || states == STATES_PAUSED ||
	    reply->fault.code != EOPNOTSUPP)
		return false;
	/* A 404 that is not the API's own may be a gateway's slip. */
	if (reply->route_disowned)
		server->no_v2_until = now + RETRY_INTERVAL;
	return true;
}

void server_note_answer(struct server *server, const struct route *route)
{
	if (server->version != API_V2)
		server->version = route == &list_route ? API_V2 : API_V1;
}

bool server_has_ranges(const struct server *server, nanos now)
{
	return now >= server->no_ranges_until;
}

void server_distrust_ranges(struct server *server, nanos now)
{
	server->no_ranges_until = now + RETRY_INTERVAL;
}
