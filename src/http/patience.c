#include "http/patience.h"

#include <errno.h>
#include <limits.h>

#define FEW_RETRIES 5
/* A pause never takes more of the timeout than this fraction, so that the end of a failure is seen
 * soon. */
#define PAUSES_PER_TIMEOUT 16
/* The last try leaves this much more time for its reply than the one before it took. */
#define REPLY_MARGIN (SECOND / 20)

static const struct schedule {
	unsigned most_retries;
	nanos first_pause, longest_pause;
} schedules[] = {
	[RETRY_NEVER] = { .most_retries = 0 },
	[RETRY_AT_ONCE] = { .most_retries = FEW_RETRIES },
	[RETRY_BRIEFLY] = { FEW_RETRIES, .first_pause = SECOND / 10, .longest_pause = 2 * SECOND },
	/* If two tries in three fail, all of these do so about once in a million times. */
	[RETRY_QUICKLY] = { 32, .first_pause = SECOND / 100, .longest_pause = SECOND / 100 },
	[RETRY_PATIENTLY] = { UINT_MAX, .first_pause = SECOND / 10, .longest_pause = 2 * SECOND },
	[RETRY_IN_TURN] = { UINT_MAX, .first_pause = SECOND / 50, .longest_pause = 2 * SECOND },
};

void patience_begin(struct request *request, nanos now)
{
	request->patience = (struct patience){
		.deadline = now + request->timeout,
		.counted = now,
		.awaits_turn = true,
	};
}

static void extend(struct request *request, nanos from)
{
	struct patience *patience = &request->patience;

	patience->deadline = MAX(patience->deadline, from + request->timeout);
}

/* Nobody waits for a guess or a background request, so their time runs only once they are sent. */
static bool is_unawaited(const struct request *request)
{
	if (request->transfer)
		return false;
	return request->handler.guess || (request->handler.background && !request->asked);
}

/* Returns the time up to which the present wait of @request is excused. A wait behind others is
 * excused only as far as they were served, or a silent server would cost each its own timeout. */
static nanos excused_until(const struct request *request, nanos now)
{
	if (is_unawaited(request))
		return now;
	switch (request->hold) {
	case HOLD_READER:
	case HOLD_BUDGET:
	case HOLD_OUTAGE:
		return now;
	case HOLD_CONNECTION:
	case HOLD_PACE:
		return request->lane->served;
	case HOLD_NONE:
	case HOLD_CLOSED:
	case HOLD_RATE_LIMIT:
	case HOLD_BACKOFF:
		break;
	}
	return LONG_AGO;
}

void patience_count(struct request *request, nanos now)
{
	struct patience *patience = &request->patience;
	nanos excused = excused_until(request, now);

	if (excused == LONG_AGO) {
		patience->counted = now;
	} else if (excused > patience->counted) {
		patience->deadline += excused - patience->counted;
		patience->counted = excused;
	}
	/* Until the server takes a request up, serving those ahead of it is its progress. */
	if (patience->awaits_turn)
		extend(request, request->lane->served);
	patience->deadline = MIN(patience->deadline, now + request->timeout);
}

void patience_renew(struct request *request, nanos now)
{
	extend(request, now);
	request->patience.counted = now;
}

void patience_note_sent(struct request *request)
{
	request->patience.awaits_turn = false;
}

void patience_note_position(struct request *request, uint64_t position, nanos heard)
{
	struct patience *patience = &request->patience;

	if (position <= patience->furthest)
		return;
	patience->furthest = position;
	patience->streak = 0;
	patience->cause.code = 0;
	extend(request, heard);
}

/* A patient request waits out its first few Retry-Afters, however long they are. */
static nanos deadline_of(const struct request *request)
{
	nanos deadline = request->patience.deadline;

	if (request->handler.patient && request->retries <= FEW_RETRIES)
		return MAX(deadline, request->lane->throttle.closed_until + request->timeout);
	return deadline;
}

static bool is_patient(enum retry_kind retry)
{
	return retry == RETRY_PATIENTLY || retry == RETRY_IN_TURN;
}

/* Returns the kind of retry that a failed connection deserves. */
static enum retry_kind retry_for_connection(const struct request *request,
					    const struct reply *reply, const struct hosts *hosts,
					    nanos now)
{
	/* Until anything has answered, a failure to connect means a wrong URL. */
	if (!hosts->any_has_answered)
		return reply->fault.code == ECONNRESET ? RETRY_BRIEFLY : RETRY_NEVER;
	return outage_host_is_unreachable(hosts, &request->http, now) ? RETRY_NEVER : reply->retry;
}

/* Returns the kind of retry that suits both the failure and the request. */
static enum retry_kind retry_for_request(const struct request *request, const struct reply *reply,
					 const struct hosts *hosts, nanos now)
{
	enum retry_kind retry = reply->retry;

	if (request->is_last_try || (request->http.once && !reply->response->unsent))
		return RETRY_NEVER;
	if (retry == RETRY_PATIENTLY && !reply->response->heard)
		retry = retry_for_connection(request, reply, hosts, now);
	if (retry == RETRY_PATIENTLY && request->handler.has_fallback)
		return RETRY_BRIEFLY;
	if (retry == RETRY_QUICKLY && request->handler.guess)
		return RETRY_BRIEFLY;
	return retry;
}

/* Returns what is left of @retry, given the failures before it. */
static enum retry_kind retry_in_outage(const struct request *request, enum retry_kind retry,
				       nanos now)
{
	if (retry == RETRY_NEVER || retry == RETRY_AT_ONCE)
		return retry;
	const struct outage *outage = &request->lane->outage;
	enum outlook outlook = is_patient(retry)
				       ? outage_long_outlook(outage, &request->http, now)
				       : outage_short_outlook(outage, &request->http, now);

	if (outlook == OUTLOOK_HOPELESS)
		return RETRY_NEVER;
	if (outlook == OUTLOOK_POOR && is_patient(retry))
		return RETRY_BRIEFLY;
	return retry;
}

static nanos next_pause(const struct request *request)
{
	const struct patience *patience = &request->patience;
	const struct schedule *schedule = &schedules[patience->retry];
	nanos longest = schedule->longest_pause;

	if (is_patient(patience->retry))
		longest = MIN(longest, request->timeout / PAUSES_PER_TIMEOUT);
	return clock_backoff(patience->streak, schedule->first_pause, longest);
}

/* Returns the last moment for another try. With no time left for its reply, a timeout would only
 * hide the real cause. */
static nanos time_of_last_try(const struct request *request, bool made_progress, nanos now)
{
	nanos reply_time = made_progress ? 0 : now - request->asked;

	return deadline_of(request) - request->slowness - reply_time - REPLY_MARGIN;
}

static void note_failure(struct request *request, enum retry_kind retry, const struct fault *cause)
{
	struct patience *patience = &request->patience;

	if (retry != patience->retry)
		patience->streak = 0;
	patience->retry = retry;
	patience->streak++;
	patience->cause = *cause;
	patience->awaits_turn = retry == RETRY_IN_TURN;
	if (patience->awaits_turn)
		extend(request, request->lane->served);
	request->retries++;
}

/* A guess gets fewer tries than a reader would, so its failure proves nothing. */
static void note_last_failure(const struct request *request, const struct reply *reply,
			      struct hosts *hosts, nanos now)
{
	bool outlasted = is_patient(request->patience.retry);

	if (request->handler.guess)
		return;
	outage_note_failure(&request->lane->outage, &request->http, outlasted, now);
	if (outlasted && !reply->response->heard)
		outage_note_unreachable(hosts, &request->http, now);
}

bool patience_plan_retry(struct request *request, const struct reply *reply, struct hosts *hosts,
			 nanos now)
{
	struct patience *patience = &request->patience;
	bool made_progress = reply->response->received && !patience->cause.code;
	enum retry_kind deserved = retry_for_request(request, reply, hosts, now);
	enum retry_kind retry = retry_in_outage(request, deserved, now);

	note_failure(request, retry, &reply->fault);
	nanos earliest = MAX(now, request->lane->throttle.closed_until);
	nanos latest = time_of_last_try(request, made_progress, now);
	bool has_tries_left = patience->streak <= schedules[retry].most_retries;
	bool has_time_left = earliest + REPLY_MARGIN < latest;

	if (!has_tries_left || !has_time_left) {
		note_last_failure(request, reply, hosts, now);
		return false;
	}
	patience->retry_time = MIN(now + next_pause(request), latest);
	return true;
}

/* A transfer that keeps moving is never cut. A request that the rate limit holds past its deadline
 * fails now, not then. */
nanos patience_end(const struct request *request)
{
	nanos deadline = deadline_of(request);

	if (request->paused || is_unawaited(request))
		return FOREVER;
	/* Hanging up on a command may do harm, so it gets its whole time however late it left. */
	if (request->transfer && request->http.once)
		deadline = request->asked + request->timeout;
	if (request->transfer)
		return MAX(deadline, request_last_heard(request) + request->timeout);
	if (request->lane->throttle.closed_until >= deadline)
		return LONG_AGO;
	return deadline;
}

void patience_give_up(const struct request *request, struct fault *fault, nanos now)
{
	const struct patience *patience = &request->patience;
	const char *name = request->http.peer;
	double timeout = clock_seconds(request->timeout);
	bool is_silent = request->transfer && now - request->asked >= request->timeout / 2;

	if (!request->transfer && throttle_is_closed(&request->lane->throttle, now)) {
		throttle_explain(fault, name);
	} else if (patience->cause.code && !is_silent) {
		*fault = patience->cause;
		outage_note_failure(&request->lane->outage, &request->http,
				    is_patient(patience->retry), now);
	} else if (request_last_heard(request)) {
		fault_set(fault, ETIMEDOUT,
			  "%s's reply stalled past the time limit (timeout=%g); check the network, "
			  "or raise timeout",
			  name, timeout);
	} else {
		fault_set(fault, ETIMEDOUT,
			  "the request timed out: no reply from %s (timeout=%g); check the network "
			  "and %s's URL, or raise timeout",
			  name, timeout, name);
	}
}
