#include "api/e2b.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/secret.h"
#include "base/timestamp.h"

/* The year 2200. A much later date would overflow when counted in nanoseconds. */
#define LATEST_DATE 7258118400

/* Of the requests in flight, this many are reserved for routes with a priority. */
#define RESERVED_REQUESTS 2
/* This is a quarter of what E2B allows one address. */
#define BUDGET_REQUESTS 5000
#define BUDGET_WINDOW (30 * SECOND)

struct route_lane {
	struct lane lane;
	const struct route *route;
};

static bool has_token(const struct config *config)
{
	return config->credentials.kind == CREDENTIALS_TOKEN;
}

static struct e2b *api_of(const struct request *request)
{
	return (struct e2b *)request->lane->service; /* its first member */
}

/* The key is the first header. */
static void sign(struct request *request)
{
	const struct config *config = api_of(request)->config;
	const char *label = has_token(config) ? "Authorization: Bearer" : "X-API-Key:";

	secret_free(request->http.headers[0]);
	request->http.headers[0] = xformat("%s %s", label, config->credentials.secret);
}

/* Reads the key file again, and tells whether it has another key than the refused one. */
static bool renew_key(const struct request *request, struct reply *reply)
{
	struct e2b *api = api_of(request);
	struct credentials *credentials = &api->config->credentials;
	const char *refused_key = strrchr(request->http.headers[0], ' ') + 1;
	struct fault unusable = { 0 };

	if (credentials_reload(credentials, &unusable)) {
		api->rotations++;
		log_notice("picked up a change in %s", credentials->source);
	} else if (unusable.code && api->key_standing == KEY_REFUSED) {
		fault_set(&reply->fault, EACCES, "the API refuses access (HTTP %ld), and %s",
			  reply->status, unusable.message);
	}
	return strcmp(refused_key, credentials->secret) != 0;
}

/* The server read its clock between our request and now, and cut the fraction off. That gives a
 * range for the offset, which is moved only as far as it takes to lie within it. */
static void follow_clock(struct e2b *api, const struct request *request, const struct reply *reply)
{
	time_t date = http_header_date(reply->response, "Date");

	if (date < 0 || date > LATEST_DATE)
		return;
	nanos least = date * SECOND - clock_now();
	nanos most = (date + 1) * SECOND - request->asked;

	api->clock_offset = MAX(least, MIN(api->clock_offset, most));
}

struct timespec e2b_time(const struct e2b *api, nanos now)
{
	return timestamp_from_micros((now + api->clock_offset) / MICROSECOND);
}

static void decode(const struct request *request, struct reply *reply)
{
	struct e2b *api = api_of(request);
	const struct route *route = ((const struct route_lane *)request->lane)->route;
	bool is_refused = reply->status == 401 || reply->status == 403;

	reply_decode(reply, route, &api->config->credentials, &api->key_standing);
	if (!reply->fault.code)
		follow_clock(api, request, reply);
	if (is_refused && renew_key(request, reply))
		reply->retry = RETRY_AT_ONCE;
}

void e2b_init(struct e2b *api, struct config *config, struct queue *queue)
{
	*api = (struct e2b){
		.service = { .name = "the API",
			     .sign = sign,
			     .decode = decode,
			     .budget = &api->budget },
		.budget = { .recipient = "the API",
			    .requests = BUDGET_REQUESTS,
			    .window = BUDGET_WINDOW },
		.config = config,
		.queue = queue,
	};
	api->clock_offset = timestamp_to_micros(timestamp_now()) * MICROSECOND - clock_now();
}

void e2b_destroy(struct e2b *api)
{
	struct route_lane *lane;

	MAP_FOREACH (lane, &api->lanes)
		free(lane);
	map_free(&api->lanes);
}

static struct lane *lane_for(struct e2b *api, const struct route *route)
{
	struct route_lane *found = map_find(&api->lanes, (uintptr_t)route, NULL, NULL);

	if (found)
		return &found->lane;
	assert(route->redact);
	found = xmalloc(sizeof(*found));
	found->route = route;
	found->lane = (struct lane){
		.service = &api->service,
		.limit = route->limit ? route->limit : API_MOST_IN_FLIGHT,
		.ceiling = API_MOST_IN_FLIGHT - RESERVED_REQUESTS + route->priority,
		.urgent = route->priority || route->method,
	};
	map_add(&api->lanes, (uintptr_t)route, found);
	return &found->lane;
}

const struct throttle *e2b_throttle(struct e2b *api, const struct route *route)
{
	return &lane_for(api, route)->throttle;
}

struct request *e2b_send(struct e2b *api, const struct route *route, char *path, char *body,
			 struct handler handler, nanos now)
{
	const struct config *config = api->config;
	struct request request = {
		.lane = lane_for(api, route),
		.http.method = route->method ? route->method : "GET",
		.http.url = xformat("%s%s", config->api_url, path),
		.http.body = body,
		.http.once = route->method != NULL,
		.timeout = MAX(route->timeout, config->timeout),
		.slowness = MAX(route->timeout - config->timeout, 0),
		.costly = route->costly,
		.handler = handler,
	};

	/* When the request goes out, sign() puts the key in place of the empty header. */
	http_add_header(&request.http, xstrdup(""));
	http_add_header(&request.http, xstrdup("Accept: application/json"));
	if (has_token(config))
		http_add_header(&request.http, xformat("X-Team-ID: %s", config->team_id));
	if (body)
		http_add_header(&request.http, xstrdup("Content-Type: application/json"));
	free(path);
	return queue_add(api->queue, &request, now);
}
