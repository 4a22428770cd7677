#include "api/commands.h"

struct request *request_refresh(struct e2b *api, const char *id, unsigned seconds,
				struct handler handler, nanos now)
{
	return e2b_send(api, ROUTE_REFRESH, xformat("/sandboxes/%s/refreshes", id),
			xformat("{\"duration\":%u}", seconds), handler, now);
}

struct request *request_timeout(struct e2b *api, const char *id, unsigned seconds,
				struct handler handler, nanos now)
{
	return e2b_send(api, ROUTE_TIMEOUT, xformat("/sandboxes/%s/timeout", id),
			xformat("{\"timeout\":%u}", seconds), handler, now);
}

/* The body is optional, but a load balancer may refuse a POST that has no length. */
struct request *request_pause(struct e2b *api, const char *id, struct handler handler, nanos now)
{
	return e2b_send(api, ROUTE_PAUSE, xformat("/sandboxes/%s/pause", id), xstrdup("{}"),
			handler, now);
}

/* The newer /connect would extend a running sandbox. Without autoPause in the body, the sandbox
 * keeps the setting that it has. */
struct request *request_resume(struct e2b *api, const char *id, unsigned seconds,
			       struct handler handler, nanos now)
{
	return e2b_send(api, ROUTE_RESUME, xformat("/sandboxes/%s/resume", id),
			xformat("{\"timeout\":%u}", seconds), handler, now);
}

struct request *request_kill(struct e2b *api, const char *id, struct handler handler, nanos now)
{
	return e2b_send(api, ROUTE_KILL, xformat("/sandboxes/%s", id), NULL, handler, now);
}
