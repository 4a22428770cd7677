#include "http/queue.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/secret.h"
#include "http/patience.h"
#include "http/turn.h"

/* A request gets a hedge after this much silence, or after half of its timeout. */
#define LONGEST_SILENCE (3 * SECOND)
/* While there are requests, the queue runs at least this often, so that it notices a suspend. */
#define HEARTBEAT (SECOND / 4)
#define SHORTEST_SUSPEND SECOND

struct queue {
	struct http *http;
	TAILQ_HEAD(, request) requests; /* oldest first */
	nanos idle_time; /* as idle_time() when the daemon was last seen to run with requests */
	nanos lost_time;
	struct hosts hosts;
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
	if (!queue)
		return;
	assert(TAILQ_EMPTY(&queue->requests));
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
	patience_begin(queued, now);
	if (TAILQ_EMPTY(&queue->requests))
		queue->idle_time = idle_time(now);
	TAILQ_INSERT_TAIL(&queue->requests, queued, link);
	return queued;
}

bool queue_is_in_flight(const struct request *request)
{
	return request->transfer != NULL;
}

/* Puts @request back among the waiting, if it is in flight. */
static void end_attempt(struct request *request)
{
	if (request->transfer && request->paused)
		request->lane->paused--;
	turn_end(request);
	http_end(request->transfer);
	http_end(request->hedge);
	request->transfer = NULL;
	request->hedge = NULL;
}

/* Ends a request's first transfer or its hedge. The other one goes on. */
static void end_one_transfer(struct request *request, struct http_transfer *transfer)
{
	assert(request->hedge);
	if (transfer == request->transfer)
		request->transfer = request->hedge;
	request->hedge = NULL;
	http_end(transfer);
}

static void request_free(struct request *request)
{
	end_attempt(request);
	if (request->lane->probe == request)
		request->lane->probe = NULL;
	TAILQ_REMOVE(&request->queue->requests, request, link);
	for (char **header = request->http.headers; *header; header++)
		secret_free(*header);
	free(request->http.url);
	free(request->http.body);
	free(request);
}

void queue_stop_retrying(struct request *request)
{
	request->is_last_try = true;
}

/* Hanging up on a request that changes something could leave that half done. */
void queue_cancel(struct request *request)
{
	if (!request)
		return;
	if (request->http.once && request->transfer) {
		request->handler.on_reply = NULL;
		queue_stop_retrying(request);
	} else {
		request_free(request);
	}
}

void queue_pause(struct request *request, bool paused)
{
	assert(request->stream);
	if (request->paused == paused)
		return;
	request->paused = paused;
	if (!request->transfer)
		return;
	if (paused)
		request->lane->paused++;
	else
		request->lane->paused--;
	http_pause(request->transfer, paused);
}

static struct request *request_of(const struct http_response *response)
{
	return (struct request *)response->request; /* its first member */
}

/* The server has given @request a final answer, or a part of one, so any outage is over. */
static void note_answer(const struct request *request)
{
	struct lane *lane = request->lane;

	lane->probe = NULL;
	outage_note_answer(&lane->outage, &request->queue->hosts, &request->http);
}

/* The first of a request's two transfers to bring any of the body wins. */
static void on_data(const struct http_response *response, const char *data, size_t size)
{
	struct request *request = request_of(response);

	if (request->hedge) {
		bool hedge_wins = response->transfer == request->hedge;

		end_one_transfer(request, hedge_wins ? request->transfer : request->hedge);
	}
	if (response->received == size)
		note_answer(request);
	request->stream->on_data(request->handler.context, response, data, size, response->heard);
}

static struct http_transfer *transmit(struct request *request, nanos now)
{
	struct service *service = request->lane->service;

	if (service->sign)
		service->sign(request);
	service->sent++;
	request->http.on_data = request->stream ? on_data : NULL;
	return http_start(request->queue->http, &request->http, now);
}

static void begin_attempt(struct request *request, nanos now)
{
	const struct handler *handler = &request->handler;

	assert(!request->transfer && !request->paused);
	if (!request->has_turn)
		turn_take(request, now);
	if (handler->is_ready && !handler->is_ready(handler->context, now))
		return;
	if (request->stream)
		request->offset = request->stream->rewind(handler->context, request);
	request->transfer = transmit(request, now);
	request->asked = now;
	if (request->http.once)
		request->hedge_at = FOREVER;
	else
		request->hedge_at = now + MIN(request->timeout / 2, LONGEST_SILENCE);
	patience_note_sent(request);
}

/* After a change of network, an old connection loses requests without any error. A costly request
 * counts as lost only if TCP shows that it has not arrived. */
static bool may_be_lost(const struct request *request)
{
	const struct http_transfer *transfer = request->transfer;

	if (http_last_heard(transfer) || !http_is_on_old_connection(transfer))
		return false;
	return !request->costly || !http_is_acknowledged(transfer);
}

/* It may also be that the server is slow, so the first transfer stays, and the first reply wins. */
static void hedge_if_silent(struct request *request, nanos now)
{
	request->hedge_at = FOREVER;
	if (!may_be_lost(request) || !turn_has_room_for_hedge(request, now))
		return;
	log_debug("%s %s: silent on an old connection, so it is also sent on a new one",
		  request->http.method, http_path(&request->http));
	http_distrust_connections(request->queue->http, now);
	lane_charge(request->lane, now);
	request->hedge = transmit(request, now);
}

/* Takes the connection from one paused stream in @lane, if there is any. */
static bool yield_connection(struct queue *queue, const struct lane *lane)
{
	struct request *request;

	if (!lane->paused)
		return false;
	TAILQ_FOREACH (request, &queue->requests, link)
		if (request->lane == lane && request->paused && request->transfer)
			break;
	assert(request);
	log_debug("%s %s: paused, so it yields its connection", request->http.method,
		  http_path(&request->http));
	end_attempt(request);
	return true;
}

static void log_outcome(const struct request *request, const struct reply *reply)
{
	log_debug("%s %s: %s", request->http.method, http_path(&request->http),
		  reply->fault.code ? reply->fault.message : "ok");
}

static void deliver(struct request *request, struct reply *reply, nanos now)
{
	reply->asked = request->asked;
	if (request->handler.on_reply)
		request->handler.on_reply(request->handler.context, reply, now);
	request_free(request);
}

/* Returns the kind of retry that HTTP alone calls for. */
static enum retry_kind usual_retry(const struct http_response *response)
{
	long status = response->status;
	bool may_pass = response->transient || status == 408 || status == 429 || status == 500 ||
			(status >= 502 && status <= 504);
	char *advice = http_header(response, "Should-Retry");

	if (advice)
		may_pass = strcmp(advice, "true") == 0;
	free(advice);
	if (!may_pass)
		return RETRY_NEVER;
	return status == 500 ? RETRY_BRIEFLY : RETRY_PATIENTLY;
}

static void requeue(struct request *request, const struct reply *reply)
{
	end_attempt(request);
	request->lane->probe = request;
	if (request->http.once)
		request->asked = 0;
	if (request->stream && !request->stream->is_awaited(request->handler.context))
		queue_pause(request, true);
	if (reply->retry == RETRY_IN_TURN)
		yield_connection(request->queue, request->lane);
}

static void handle_reply(struct request *request, struct reply *reply, nanos now)
{
	struct hosts *hosts = &request->queue->hosts;
	bool may_pass = reply->fault.code && reply->retry != RETRY_NEVER;

	if (request->hedge && (may_pass || reply->response->fault.code)) {
		end_one_transfer(request, reply->response->transfer);
	} else if (!may_pass) {
		request->lane->served = now;
		note_answer(request);
		deliver(request, reply, now);
	} else if (patience_plan_retry(request, reply, hosts, now)) {
		requeue(request, reply);
	} else {
		reply->was_cut_short =
			request->handler.has_fallback && reply->retry == RETRY_PATIENTLY;
		deliver(request, reply, now);
	}
}

static void receive(struct http_response *response, nanos now)
{
	struct request *request = request_of(response);
	struct lane *lane = request->lane;
	struct reply reply = {
		.fault = response->fault,
		.retry = usual_retry(response),
		.status = response->status,
		.response = response,
	};

	lane->service->decode(request, &reply);
	log_outcome(request, &reply);
	if (!reply.limits_one_object && reply.retry != RETRY_IN_TURN)
		throttle_observe(&lane->throttle, response, now);
	handle_reply(request, &reply, now);
	cJSON_Delete(reply.body);
	secret_free(reply.secret);
}

static void expire(struct request *request, nanos now)
{
	struct reply reply = { 0 };

	patience_give_up(request, &reply.fault, now);
	if (request->transfer)
		http_distrust_connections(request->queue->http, now);
	log_outcome(request, &reply);
	deliver(request, &reply, now);
}

static struct request *first_expired(const struct queue *queue, nanos now)
{
	struct request *request;

	TAILQ_FOREACH (request, &queue->requests, link)
		if (patience_end(request) <= now) /* NOLINT(*.Malloc): it misreads TAILQ_REMOVE */
			break;
	return request;
}

nanos queue_lost_time(const struct queue *queue)
{
	return queue->lost_time;
}

/* After a suspend, a reply that was waiting unread would look new, and the connections may be
 * dead. So the requests go out again, and the time does not count against their deadlines.
 * Returns whether there was a suspend. */
static bool recover_from_suspend(struct queue *queue, nanos now)
{
	nanos lost = idle_time(now) - queue->idle_time;
	struct request *request;

	queue->idle_time += lost;
	if (lost < SHORTEST_SUSPEND)
		return false;
	log_debug("the daemon did not run for %.1f s, so its requests go out again",
		  clock_seconds(lost));
	queue->lost_time += lost;
	http_distrust_connections(queue->http, now);
	TAILQ_FOREACH (request, &queue->requests, link) {
		if (!request->http.once)
			end_attempt(request);
		patience_renew(request, now);
	}
	return true;
}

static void note_progress(struct request *request)
{
	struct lane *lane = request->lane;
	uint64_t received = MAX(http_received(request->transfer), http_received(request->hedge));
	nanos heard = request_last_heard(request);

	if (heard)
		request->queue->hosts.any_has_answered = true;
	if (!received)
		return;
	lane->served = MAX(lane->served, heard);
	patience_note_position(request, request->offset + received, heard);
}

/* Brings the hold of @request up to date, and returns when that ends. */
static nanos update_hold(struct request *request, nanos now)
{
	struct turn turn = { .hold = HOLD_NONE, .time = request->hedge_at };

	if (!request->transfer || request->paused)
		turn = turn_next(request, now);
	patience_count(request, now);
	if (turn.hold != HOLD_NONE && !request->transfer)
		turn_end(request);
	if (turn.hold == HOLD_BUDGET)
		budget_mention(request->lane->service->budget);
	if (turn.hold != request->hold && turn.hold != HOLD_NONE && turn.hold != HOLD_READER)
		log_debug("%s %s: waits for %s", request->http.method, http_path(&request->http),
			  hold_describe(turn.hold));
	request->hold = turn.hold;
	return turn.time;
}

static void send_if_due(struct request *request, nanos now)
{
	update_hold(request, now);
	if (request->hold == HOLD_CONNECTION && yield_connection(request->queue, request->lane))
		update_hold(request, now);
	if (request->hold != HOLD_NONE)
		return;
	if (!request->transfer)
		begin_attempt(request, now);
	else if (request->hedge_at <= now)
		hedge_if_silent(request, now);
}

static void send_all_due(struct queue *queue, nanos now)
{
	struct request *request;

	TAILQ_FOREACH (request, &queue->requests, link)
		if (!request->handler.guess) /* NOLINT(*.Malloc): it misreads TAILQ_REMOVE */
			send_if_due(request, now);
	TAILQ_FOREACH (request, &queue->requests, link)
		if (request->handler.guess)
			send_if_due(request, now);
}

void queue_run(struct queue *queue, nanos now)
{
	struct http_response *response;
	struct request *request;

	/* The lanes' owners get the rest of this turn to close them, before anything goes out. */
	if (!TAILQ_EMPTY(&queue->requests) && recover_from_suspend(queue, now))
		return;
	http_work(queue->http, now); /* even with no requests, as a lookup may have outlived one */
	TAILQ_FOREACH (request, &queue->requests, link)
		note_progress(request);

	/* A handler may cancel any other request, so these loops start afresh after each. */
	for (response = http_next_response(queue->http); response;
	     response = http_next_response(queue->http))
		receive(response, now);
	TAILQ_FOREACH (request, &queue->requests, link)
		patience_count(request, now); /* NOLINT(*.Malloc): it misreads TAILQ_REMOVE */
	for (request = first_expired(queue, now); request; request = first_expired(queue, now))
		expire(request, now);
	send_all_due(queue, now);
}

void queue_wait(struct queue *queue, struct pollfd *watched, size_t count, nanos until, nanos now)
{
	struct request *request;

	if (!TAILQ_EMPTY(&queue->requests))
		until = MIN(until, now + HEARTBEAT);
	TAILQ_FOREACH (request, &queue->requests, link) {
		nanos next_step = update_hold(request, now);
		nanos end = patience_end(request);

		if (request->hold == HOLD_CONNECTION && request->lane->paused)
			next_step = now;
		until = MIN(until, MIN(next_step, end));
	}
	http_wait(queue->http, watched, count, until, now);
}
