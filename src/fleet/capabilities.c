#include "fleet/capabilities.h"

#include <errno.h>

#include "base/log.h"

/* A way of listing that has failed is tried again after this long. */
#define RETRY_INTERVAL (30 * SECOND)

static bool may_switch_routes(const struct capabilities *server)
{
	return server->api->config->api == API_AUTO;
}

/* The v1 route gives all running sandboxes in one reply, and has a rate limit of its own. */
static bool is_v1_a_shortcut(const struct capabilities *server, nanos now)
{
	if (!may_switch_routes(server) || now < server->no_v1_until)
		return false;
	/* Only the state parameter of the v2 route tells which rows of such a server
	 * are running. */
	if (server->omits_state)
		return false;
	return !throttle_is_closed(e2b_throttle(server->api, &list_v1_route), now);
}

const struct route *capabilities_choose_route(const struct capabilities *server, enum states states,
					      bool one_page, nanos now)
{
	if (server->api->config->api == API_V1 || now < server->no_v2_until)
		return &list_v1_route;
	if (states == STATES_RUNNING && !one_page && is_v1_a_shortcut(server, now))
		return &list_v1_route;
	return &list_route;
}

void capabilities_note_page(struct capabilities *server, const struct route *route)
{
	if (route == &list_route)
		server->version = API_V2;
	else if (server->version == API_AUTO)
		server->version = API_V1;
}

/* After a timeout no time is left to read pages instead, but the next refresh takes them. */
static bool can_replace_v1(struct capabilities *server, const struct reply *reply, nanos now)
{
	bool was_answered = reply->status != 0;

	if (was_answered || reply->fault.code == ETIMEDOUT)
		server->no_v1_until = now + RETRY_INTERVAL;
	return was_answered && server->version == API_V2;
}

static bool can_replace_v2(struct capabilities *server, enum states states,
			   const struct reply *reply, nanos now)
{
	bool lacks_v2 = reply->fault.code == EOPNOTSUPP && server->version != API_V2;

	if (!lacks_v2 || !may_switch_routes(server))
		return false;
	/* The v1 route lists no paused sandboxes, which must not pass for there being none. */
	if (states == STATES_PAUSED)
		return false;
	/* A 404 that is not the API's own may be a gateway's slip, and is not remembered. */
	if (reply->route_disowned)
		server->no_v2_until = now + RETRY_INTERVAL;
	return true;
}

const struct route *capabilities_note_failure(struct capabilities *server,
					      const struct route *route, enum states states,
					      const struct reply *reply, nanos now)
{
	if (route == &list_v1_route && can_replace_v1(server, reply, now)) {
		log_debug("listing by the v2 route: the v1 route has failed");
		return &list_route;
	}
	if (route == &list_route && can_replace_v2(server, states, reply, now)) {
		log_debug("listing by the v1 route: the server lacks the v2 route");
		return &list_v1_route;
	}
	return NULL;
}

void capabilities_avoid_ranges(struct capabilities *server, nanos now)
{
	log_debug("listing one page at a time: the server does not list by start time");
	server->no_ranges_until = now + RETRY_INTERVAL;
}
