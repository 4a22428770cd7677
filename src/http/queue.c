#include "http/queue.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/map.h"
#include "base/secret.h"

#define MOST_RETRIES 5
#define LONGEST_SILENCE (3 * SECOND)
/* After this many different requests have failed in a row, the whole lane is taken to be down. */
#define DOWN_AFTER 3
/* While there are requests, the queue runs at least this often, so that it notices a suspend. */
#define HEARTBEAT (SECOND / 4)
#define SHORTEST_SUSPEND SECOND
#define REMEMBERED_HOSTS 64

struct queue {
	struct http *http;
	TAILQ_HEAD(, request) requests; /* oldest first */
	nanos idle_time; /* as idle_time() when the daemon was last seen to run with requests */
	nanos lost_time;
	bool has_heard;			       /* from any server */
	uint64_t down_hosts[REMEMBERED_HOSTS]; /* hashes of hosts that no retry reached */
};

struct queue *queue_new(const char *ca_file, struct fault *fault)
{
	struct http *http = http_new(ca_file, fault);

	if (!http)
		return NULL;
	struct queue *queue = xzalloc(sizeof(*queue));

	queue->http = http;
	TAILQ_INIT(&queue->requests);
	return queue;
}

void queue_free(struct queue *queue)
{
	if (queue)
		http_free(queue->http);
	free(queue);
}

/* Returns the time, up to @now, that the daemon has not spent computing. */
static nanos idle_time(nanos now)
{
	return now - (nanos)clock() * (SECOND / CLOCKS_PER_SEC);
}

struct request *queue_add(struct queue *queue, const struct request *request, nanos now)
{
	struct request *queued = xmalloc(sizeof(*queued));

	*queued = *request;
	queued->queue = queue;
	queued->http.peer = request->lane->service->name;
	if (!request->http.largest_reply)
		queued->http.largest_reply = HTTP_MAX_BODY;
	queued->deadline = request->handler.background ? FOREVER : now + request->timeout;
	if (TAILQ_EMPTY(&queue->requests))
		queue->idle_time = idle_time(now);
	TAILQ_INSERT_TAIL(&queue->requests, queued, link);
	return queued;
}

static void end_transfers(struct request *request)
{
	if (request->transfer) {
		request->lane->in_flight--;
		request->lane->service->in_flight -= !request->http.once;
	}
	http_end(request->transfer);
	http_end(request->hedge);
	request->transfer = request->hedge = NULL;
}

/* Ends a request's first transfer or its hedge. The other one goes on. */
static void end_one_transfer(struct request *request, struct http_transfer *transfer)
{
	if (transfer == request->transfer)
		request->transfer = request->hedge;
	request->hedge = NULL;
	http_end(transfer);
}

static void request_free(struct request *request)
{
	end_transfers(request);
	TAILQ_REMOVE(&request->queue->requests, request, link);
	for (char **header = request->http.headers; *header; header++)
		secret_free(*header);
	free(request->http.url);
	free(request->http.body);
	free(request);
}

void queue_cancel(struct request *request)
{
	if (request && request->http.once && request->transfer)
		request->handler.on_reply = NULL;
	else if (request)
		request_free(request);
}

static const char *path_of(const struct request *request)
{
	return strchrnul(strstr(request->http.url, "://") + strlen("://"), '/');
}

static uint64_t host_of(const struct request *request)
{
	return hash_append(hash_string(""), request->http.url,
			   (size_t)(path_of(request) - request->http.url));
}

static uint64_t identity_of(const struct request *request)
{
	return hash_string(request->http.url) ^
	       hash_string(request->http.body ? request->http.body : "");
}

/* Whether retries have lately failed for this request, for its lane or for its host. */
static bool is_known_to_fail(const struct request *request)
{
	const struct lane *lane = request->lane;
	uint64_t host = host_of(request);

	return lane->failures >= DOWN_AFTER ||
	       (lane->failures && lane->last_failed == identity_of(request)) ||
	       request->queue->down_hosts[host % REMEMBERED_HOSTS] == host;
}

static void note_outcome(const struct request *request, const struct http_response *response,
			 bool failed)
{
	struct lane *lane = request->lane;
	uint64_t identity = identity_of(request), host = host_of(request);

	if (!failed)
		lane->failures = 0;
	else if (!lane->failures || identity != lane->last_failed)
		lane->failures++;
	lane->last_failed = identity;
	request->queue->down_hosts[host % REMEMBERED_HOSTS] = failed && !response->heard ? host : 0;
}

static void on_data(const struct http_response *response, const char *data, size_t size)
{
	struct request *request = (struct request *)response->request; /* its first member */
	struct http_transfer *transfer = response->transfer;

	if (request->hedge)
		end_one_transfer(request,
				 transfer == request->hedge ? request->transfer : request->hedge);
	if (!request->streaming)
		note_outcome(request, response, false);
	request->streaming = true;
	request->on_data(request->handler.context, response, data, size, response->heard);
}

void queue_pause(struct request *request, bool paused)
{
	if (request->paused && !paused)
		request->deadline = clock_now() + request->timeout;
	request->paused = paused && request->streaming;
	if (request->transfer)
		http_pause(request->transfer, request->paused);
}

static struct http_transfer *transmit(struct request *request, nanos now)
{
	struct service *service = request->lane->service;

	if (service->sign)
		service->sign(request);
	service->sent++;
	throttle_note_sent(&request->lane->throttle, now);
	request->http.on_data = request->on_data ? on_data : NULL;
	return http_start(request->queue->http, &request->http, now);
}

/* When a queued request may go out; FOREVER while it waits for another one to end. */
static nanos send_time(const struct request *request)
{
	const struct lane *lane = request->lane;

	if (lane->closed || lane->in_flight >= lane->limit ||
	    (lane->service->in_flight >= lane->ceiling && !request->http.once))
		return FOREVER;
	return MAX(throttle_send_time(&lane->throttle, request->handler.background),
		   request->not_before);
}

/* The deadline of a request that is not in flight. One that waits for its first turn does not time
 * out while the service answers the others. */
static nanos queued_deadline(const struct request *request)
{
	const struct lane *lane = request->lane;
	nanos counts_from = MAX(request->asked ? LONG_AGO : lane->service->heard,
				request->handler.patient ? lane->throttle.closed_until : LONG_AGO);

	return MAX(request->deadline, counts_from + request->timeout);
}

static void send_request(struct request *request, nanos now)
{
	request->deadline = MIN(queued_deadline(request), now + request->timeout);
	request->transfer = transmit(request, now);
	request->asked = now;
	request->hedge_at =
		request->http.once ? FOREVER : now + MIN(request->timeout / 2, LONGEST_SILENCE);
	request->lane->in_flight++;
	request->lane->service->in_flight += !request->http.once;
}

/* After a change of network, an old connection loses requests without any error. It may also be
 * that the server is slow, so the first request stays, and the first reply wins. A costly request
 * is sent again only if TCP shows that it has not arrived. */
static void hedge_if_silent(struct request *request, nanos now)
{
	request->hedge_at = FOREVER;
	if (http_last_heard(request->transfer) || !http_is_on_old_connection(request->transfer) ||
	    (request->costly && http_is_acknowledged(request->transfer)) || request->lane->closed ||
	    now < throttle_send_time(&request->lane->throttle, false))
		return;
	http_distrust_connections(request->queue->http, now);
	request->hedge = transmit(request, now);
}

static void deliver(struct request *request, struct reply *reply, nanos now)
{
	reply->asked = request->asked;
	if (request->handler.on_reply)
		request->handler.on_reply(request->handler.context, reply, now);
	request_free(request);
}

static bool is_transient(const struct http_response *response)
{
	char *advice = http_header(response, "Should-Retry");
	long status = response->status;
	bool transient = advice ? strcmp(advice, "true") == 0
				: response->transient || status == 408 || status == 429 ||
					  status == 500 || (status >= 502 && status <= 504);

	free(advice);
	return transient;
}

/* A failed connection is tried until the deadline, some twenty times, but an error that the server
 * sends only a few times. Until anything has answered, a failure to connect means a wrong URL. */
static nanos retry_delay(const struct request *request, const struct http_response *response)
{
	int code = response->fault.code;

	if (code && request->queue->has_heard)
		return clock_backoff(request->retries, SECOND / 10, request->timeout / 16);
	if (request->retries > MOST_RETRIES || (code && code != ECONNRESET))
		return FOREVER;
	return clock_backoff(request->retries, SECOND / 10, 2 * SECOND);
}

/* Sets the time of another attempt, if one is worth making. */
static bool plan_retry(struct request *request, const struct reply *reply, bool mended, nanos now)
{
	if (request->http.once || request->streaming)
		return false;
	request->retries++;
	if (mended || !reply->transient || is_known_to_fail(request))
		return mended && request->retries <= MOST_RETRIES;
	nanos reply_time = now - request->asked;

	/* The time in which a first attempt was moving does not count against its retries. */
	if (request->retries == 1 && reply->response->fault.code && reply->response->heard) {
		request->deadline = reply->response->heard + request->timeout;
		reply_time = 0;
	}
	request->not_before = now + retry_delay(request, reply->response);
	nanos sent = MAX(request->not_before, request->lane->throttle.closed_until);

	/* With no time left for the reply, a timeout would only hide the real cause. */
	return sent + reply_time + SECOND / 20 < queued_deadline(request);
}

static void log_outcome(const struct request *request, const struct reply *reply)
{
	log_debug("%s %s: %s", request->http.method, path_of(request),
		  reply->fault.code ? reply->fault.message : "ok");
}

static void receive(struct http_response *response, nanos now)
{
	struct request *request = (struct request *)response->request; /* its first member */
	struct lane *lane = request->lane;
	struct reply reply = { response->fault, .transient = is_transient(response),
			       .status = response->status, .response = response };
	bool mended = lane->service->decode(request, &reply);
	bool transient = reply.fault.code && reply.transient;

	log_outcome(request, &reply);
	if (!reply.limits_one_object)
		throttle_observe(&lane->throttle, response, now);
	if (request->hedge && (transient || response->fault.code)) {
		end_one_transfer(request, response->transfer);
	} else if (reply.fault.code && plan_retry(request, &reply, mended, now)) {
		end_transfers(request);
	} else {
		note_outcome(request, response,
			     transient && !request->streaming && !request->http.once);
		deliver(request, &reply, now);
	}
	cJSON_Delete(reply.body);
	secret_free(reply.secret);
}

static nanos last_heard(const struct request *request)
{
	return MAX(http_last_heard(request->transfer), http_last_heard(request->hedge));
}

static void expire(struct request *request, nanos now)
{
	const char *name = request->http.peer;
	double timeout = clock_seconds(request->timeout);
	struct reply reply = { .transient = request->streaming && !request->transfer };

	if (reply.transient)
		fault_set(&reply.fault, ECONNRESET, "a suspend cut a reply off; try again");
	else if (!request->transfer && now < request->lane->throttle.closed_until)
		throttle_explain(&reply.fault, name);
	else if (last_heard(request))
		fault_set(&reply.fault, ETIMEDOUT,
			  "%s's reply stalled past the time limit (timeout=%g); check the network, "
			  "or raise timeout",
			  name, timeout);
	else
		fault_set(&reply.fault, ETIMEDOUT,
			  "the request timed out: no reply from %s (timeout=%g); check the network "
			  "and %s's URL, or raise timeout",
			  name, timeout, name);
	if (request->transfer)
		http_distrust_connections(request->queue->http, now);
	log_outcome(request, &reply);
	deliver(request, &reply, now);
}

/* A request that the rate limit holds past its deadline fails now, not then. So does a stream that
 * has lost its transfer in a suspend. */
static nanos expiry_time(const struct request *request)
{
	if (request->transfer && request->paused)
		return FOREVER;
	if (request->transfer)
		return MAX(request->deadline, last_heard(request) + request->timeout);
	nanos deadline = queued_deadline(request);
	bool hopeless = request->streaming || request->lane->throttle.closed_until >= deadline;

	return hopeless ? LONG_AGO : deadline;
}

static struct request *first_expired(const struct queue *queue, nanos now)
{
	struct request *request;

	TAILQ_FOREACH (request, &queue->requests, link)
		if (expiry_time(request) <= now) /* NOLINT(*.Malloc): it misreads TAILQ_REMOVE */
			break;
	return request;
}

nanos queue_lost_time(const struct queue *queue)
{
	return queue->lost_time;
}

/* After a suspend, a reply that was waiting unread would look new, and the connections may be
 * dead. So the requests go out again, and the time does not count against their deadlines. */
static void recover_from_suspend(struct queue *queue, nanos now)
{
	nanos lost = idle_time(now) - queue->idle_time;
	struct request *request;

	queue->idle_time += lost;
	if (lost < SHORTEST_SUSPEND)
		return;
	queue->lost_time += lost;
	http_distrust_connections(queue->http, now);
	TAILQ_FOREACH (request, &queue->requests, link) {
		if (!request->http.once)
			end_transfers(request);
		request->deadline = MAX(request->deadline, now + request->timeout);
	}
}

void queue_run(struct queue *queue, nanos now)
{
	struct http_response *response;
	struct request *request;

	if (!TAILQ_EMPTY(&queue->requests))
		recover_from_suspend(queue, now);
	http_work(queue->http, now); /* even with no requests, as a lookup may have outlived one */
	TAILQ_FOREACH (request, &queue->requests, link) {
		struct service *service = request->lane->service;

		service->heard = MAX(service->heard, last_heard(request));
		queue->has_heard = queue->has_heard || service->heard;
	}
	/* A handler may cancel any other request, so each loop starts afresh after one. */
	while ((response = http_next_response(queue->http)))
		receive(response, now);
	while ((request = first_expired(queue, now)))
		expire(request, now);

	TAILQ_FOREACH (request, &queue->requests, link) {
		/* NOLINTNEXTLINE(*.Malloc): as above */
		if (!request->transfer && send_time(request) <= now)
			send_request(request, now);
		else if (request->transfer && request->hedge_at <= now)
			hedge_if_silent(request, now);
	}
}

void queue_wait(struct queue *queue, struct pollfd *watched, size_t count, nanos until, nanos now)
{
	const struct request *request;

	TAILQ_FOREACH (request, &queue->requests, link) {
		nanos next = request->transfer ? request->hedge_at : send_time(request);

		until = MIN(until, MIN(MIN(next, now + HEARTBEAT), expiry_time(request)));
	}
	http_wait(queue->http, watched, count, until, now);
}
