#include "api/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/log.h"
#include "base/secret.h"

#define MOST_IN_FLIGHT 16
#define MOST_RETRIES 5
#define LONGEST_SILENCE (3 * SECOND)

/* Pages are counted apart from the rest. Stuck logs and metrics leave room for a refresh, which
 * needs a page and perhaps a detail. */
static const unsigned lane_limits[ROUTE_COUNT] = {
	[ROUTE_LIST] = 8,
	[ROUTE_DETAIL] = MOST_IN_FLIGHT - 1,
	[ROUTE_LOGS] = MOST_IN_FLIGHT - 2,
	[ROUTE_METRICS_LATEST] = MOST_IN_FLIGHT - 2,
	[ROUTE_METRICS_HISTORY] = MOST_IN_FLIGHT - 2,
};

struct request {
	TAILQ_ENTRY(request) link;
	struct client *client;
	enum route route;
	char *path;
	struct handler handler;

	struct http_transfer *transfer; /* NULL while queued */
	struct http_transfer *hedge;	/* the same request, on a new connection */
	nanos asked, not_before, hedge_at, deadline;
	unsigned retries;
	unsigned rotation; /* of the key that it was sent with */
};

struct client {
	struct config *config;
	struct http *http;
	TAILQ_HEAD(, request) requests; /* oldest first */
	unsigned pages_in_flight, others_in_flight;
	struct throttle throttle;
	struct client_stats stats;
	/* Retries did not help last time, so there are none until the route answers again. */
	bool route_is_down[ROUTE_COUNT];
};

struct client *client_new(struct config *config, struct fault *fault)
{
	struct http *http = http_new(config->ca_file, fault);

	if (!http)
		return NULL;
	struct client *client = xzalloc(sizeof(*client));

	client->config = config;
	client->http = http;
	TAILQ_INIT(&client->requests);
	return client;
}

void client_free(struct client *client)
{
	if (client)
		http_free(client->http);
	free(client);
}

struct request *client_get(struct client *client, enum route route, char *path,
			   struct handler handler, nanos now)
{
	struct request *request = xzalloc(sizeof(*request));

	request->client = client;
	request->route = route;
	request->path = path;
	request->handler = handler;
	request->deadline = handler.background ? FOREVER : now + client->config->timeout;
	TAILQ_INSERT_TAIL(&client->requests, request, link);
	return request;
}

static unsigned *lane_of(const struct request *request)
{
	struct client *client = request->client;

	return request->route == ROUTE_LIST ? &client->pages_in_flight : &client->others_in_flight;
}

static void end_transfers(struct request *request)
{
	if (request->transfer)
		--*lane_of(request);
	http_end(request->transfer);
	http_end(request->hedge);
	request->transfer = request->hedge = NULL;
}

void client_cancel(struct request *request)
{
	if (!request)
		return;
	end_transfers(request);
	TAILQ_REMOVE(&request->client->requests, request, link);
	free(request->path);
	free(request);
}

static struct http_transfer *transmit(struct request *request, nanos now)
{
	struct client *client = request->client;
	const struct config *config = client->config;
	char *url = xformat("%s%s", config->api_url, request->path);
	char *team = config->team_id ? xformat("X-Team-ID: %s", config->team_id) : NULL;
	char *secret = xformat(
		"%s %s", team ? "Authorization: Bearer" : "X-API-Key:", config->credentials.secret);
	const char *headers[] = { "Accept: application/json", secret, team, NULL };
	struct http_transfer *transfer = http_start(
		client->http, &(struct http_request){ "GET", url, headers, request }, now);

	client->stats.requests++;
	secret_free(secret);
	free(team);
	free(url);
	return transfer;
}

/* When a queued request may go out; FOREVER while it waits for another one to end. */
static nanos send_time(const struct request *request)
{
	const struct client *client = request->client;
	bool yields = request->deadline == FOREVER;

	if (*lane_of(request) >= lane_limits[request->route] ||
	    client->pages_in_flight + client->others_in_flight >= MOST_IN_FLIGHT)
		return FOREVER;
	nanos allowed = yields ? client->throttle.scarce_until : client->throttle.closed_until;

	if (request->route == ROUTE_LIST && client->pages_in_flight)
		allowed = MAX(allowed, client->throttle.narrow_until);
	return MAX(allowed, request->not_before);
}

static void send_request(struct request *request, nanos now)
{
	nanos timeout = request->client->config->timeout;

	request->transfer = transmit(request, now);
	request->asked = now;
	request->rotation = request->client->stats.rotations;
	request->deadline = MIN(request->deadline, now + timeout);
	request->hedge_at = now + MIN(timeout / 2, LONGEST_SILENCE);
	++*lane_of(request);
}

/* After a change of network an old connection swallows requests without a word. It may also be
 * that the server is slow, so the first request stays, and the first reply wins. */
static void hedge_if_silent(struct request *request, nanos now)
{
	struct client *client = request->client;

	request->hedge_at = FOREVER;
	if (http_has_answered(request->transfer) || !http_is_on_old_connection(request->transfer) ||
	    now < client->throttle.closed_until)
		return;
	http_distrust_connections(client->http, now);
	request->hedge = transmit(request, now);
}

static void deliver(struct request *request, struct reply *reply, nanos now)
{
	struct handler handler = request->handler;

	reply->asked = request->asked;
	client_cancel(request);
	handler.on_reply(handler.context, reply, now);
}

/* Whether there is a newer key than the one that was refused. */
static bool renew_key(struct request *request, struct reply *reply)
{
	struct client *client = request->client;
	struct fault unusable = { 0 };

	if (credentials_reload(&client->config->credentials, &unusable)) {
		client->stats.rotations++;
		log_notice("picked up a change in %s", client->config->credentials.source);
	} else if (unusable.code) {
		fault_set(&reply->fault, EACCES, "the API refuses access (HTTP %ld), and %s",
			  reply->status, unusable.message);
	}
	return request->rotation != client->stats.rotations;
}

static bool is_transient(const struct http_response *response)
{
	char *advice = http_header(response, "Should-Retry");
	long status = response->status;
	bool transient = advice ? strcmp(advice, "true") == 0
				: response->transient || status == 429 || status == 500 ||
					  (status >= 502 && status <= 504);

	free(advice);
	return transient;
}

/* Sets the time of another attempt, if one is worth making. */
static bool plan_retry(struct request *request, const struct http_response *response,
		       struct reply *reply, nanos now)
{
	struct client *client = request->client;

	if (++request->retries > MOST_RETRIES)
		return false;
	if (reply->status == 401 || reply->status == 403)
		return renew_key(request, reply);
	if (!is_transient(response) || client->route_is_down[request->route])
		return false;
	request->not_before = now + clock_backoff(request->retries, SECOND / 10, 2 * SECOND);
	/* With no time left for the reply, a timeout would only hide the real cause. */
	return MAX(request->not_before, client->throttle.closed_until) + (now - request->asked) +
		       SECOND / 20 <
	       request->deadline;
}

/* Waiting in a queue that moves is no sign of trouble. */
static void restart_waiting_clocks(struct client *client, nanos now)
{
	struct request *request;

	TAILQ_FOREACH (request, &client->requests, link)
		if (!request->asked)
			request->deadline = MAX(request->deadline, now + client->config->timeout);
}

static void receive(struct client *client, struct http_response *response, nanos now)
{
	struct request *request = response->owner;
	struct reply reply = { 0 };

	/* It has lain unread through a suspend, and would pass for new. */
	if (now > request->deadline + client->config->timeout) {
		end_transfers(request);
		request->deadline = now + client->config->timeout;
		return;
	}
	throttle_observe(&client->throttle, response, now);
	reply_decode(&reply, request->route, response, &client->config->credentials);
	log_debug("GET %s: %s", request->path, reply.fault.code ? reply.fault.message : "ok");

	if (!reply.fault.code)
		restart_waiting_clocks(client, now);
	if (reply.fault.code && plan_retry(request, response, &reply, now)) {
		end_transfers(request);
	} else {
		client->route_is_down[request->route] = reply.fault.code && is_transient(response);
		deliver(request, &reply, now);
	}
	reply_free(&reply);
}

static void expire(struct request *request, nanos now)
{
	struct client *client = request->client;
	double timeout = clock_seconds(client->config->timeout);
	struct reply reply = { 0 };

	if (!request->transfer && now < client->throttle.closed_until)
		reply_rate_limited(&reply.fault);
	else if (request->transfer && http_has_answered(request->transfer))
		fault_set(&reply.fault, ETIMEDOUT,
			  "the API's reply did not end within the time limit (timeout=%g); check "
			  "the network, or raise timeout",
			  timeout);
	else
		fault_set(&reply.fault, ETIMEDOUT,
			  "the request timed out: no reply from the API (timeout=%g); check the "
			  "network and the API's URL, or raise timeout",
			  timeout);
	if (request->transfer)
		http_distrust_connections(client->http, now);
	log_debug("GET %s: %s", request->path, reply.fault.message);
	deliver(request, &reply, now);
}

/* A request that the rate limit holds past its deadline fails now, not then. */
static nanos expiry_time(const struct request *request)
{
	bool hopeless =
		!request->transfer && request->client->throttle.closed_until >= request->deadline;

	return hopeless ? LONG_AGO : request->deadline;
}

static struct request *first_expired(const struct client *client, nanos now)
{
	struct request *request;

	TAILQ_FOREACH (request, &client->requests, link)
		if (expiry_time(request) <= now) /* NOLINT(*.Malloc): it misreads TAILQ_REMOVE */
			break;
	return request;
}

void client_run(struct client *client, nanos now)
{
	struct http_response *response;
	struct request *request;

	/* A handler may cancel any request, so each loop starts afresh after one. */
	http_work(client->http);
	while ((response = http_next_response(client->http)))
		receive(client, response, now);
	while ((request = first_expired(client, now)))
		expire(request, now);

	TAILQ_FOREACH (request, &client->requests, link) {
		/* NOLINTNEXTLINE(*.Malloc): as above */
		if (!request->transfer && send_time(request) <= now)
			send_request(request, now);
		else if (request->transfer && request->hedge_at <= now)
			hedge_if_silent(request, now);
	}
}

void client_wait(struct client *client, struct pollfd *watched, size_t count, nanos until,
		 nanos now)
{
	const struct request *request;

	TAILQ_FOREACH (request, &client->requests, link) {
		nanos next = request->transfer ? request->hedge_at : send_time(request);

		until = MIN(until, MIN(next, expiry_time(request)));
	}
	http_wait(client->http, watched, count, until - now);
}

const struct throttle *client_throttle(const struct client *client)
{
	return &client->throttle;
}

const struct client_stats *client_stats(const struct client *client)
{
	return &client->stats;
}
