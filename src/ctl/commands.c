#include "ctl/commands.h"

static const struct command_route {
	const char *suffix;	   /* of the path, after the sandbox's ID */
	const char *seconds_field; /* in the body */
	const char *fixed_body;	   /* where there is no such field */
} command_routes[ROUTE_COUNT] = {
	[ROUTE_REFRESH] = { "/refreshes", .seconds_field = "duration" },
	[ROUTE_TIMEOUT] = { "/timeout", .seconds_field = "timeout" },
	/* The body is optional, but a load balancer may refuse a POST that has no length. */
	[ROUTE_PAUSE] = { "/pause", .fixed_body = "{}" },
	/* The newer /connect would extend a running sandbox. Without autoPause in the body, the
	 * sandbox keeps the setting that it has. */
	[ROUTE_RESUME] = { "/resume", .seconds_field = "timeout" },
	[ROUTE_KILL] = { .suffix = "" },
};

struct request *request_command(struct e2b *api, enum route route, const char *id, unsigned seconds,
				struct handler handler, nanos now)
{
	const struct command_route *spec = &command_routes[route];
	char *body = NULL;

	if (spec->seconds_field)
		body = xformat("{\"%s\":%u}", spec->seconds_field, seconds);
	else if (spec->fixed_body)
		body = xstrdup(spec->fixed_body);
	return e2b_send(api, route, xformat("/sandboxes/%s%s", id, spec->suffix), body, handler,
			now);
}
