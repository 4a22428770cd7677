#include "http/turn.h"

#include <assert.h>

static enum rank rank_of(const struct request *request)
{
	if (request->handler.guess)
		return RANK_GUESS;
	if (request->lane->urgent && !request->handler.background)
		return RANK_URGENT;
	return RANK_NORMAL;
}

static bool has_free_connection(const struct request *request)
{
	const struct lane *lane = request->lane;

	if (lane->in_flight >= lane->limit)
		return false;
	/* Each lane has one connection of its own, so that no slow route can hold up another. */
	if (lane->in_flight == 0)
		return true;
	return request->http.once || lane->service->in_flight < lane->ceiling;
}

static bool waits_for_probe(const struct request *request)
{
	const struct request *probe = request->lane->probe;

	return request->handler.guess && probe && probe != request && !probe->paused;
}

/* The first hold that applies is the one that counts, so those that use up a request's timeout come
 * before those that do not. */
struct turn turn_next(const struct request *request, nanos now)
{
	const struct lane *lane = request->lane;
	nanos paced_time = throttle_send_time(&lane->throttle, request->handler.background);
	nanos budget_time = budget_send_time(lane->service->budget, rank_of(request));

	if (request->paused)
		return (struct turn){ .hold = HOLD_READER, .time = FOREVER };
	if (lane->closed)
		return (struct turn){ .hold = HOLD_CLOSED, .time = FOREVER };
	if (throttle_is_closed(&lane->throttle, now))
		return (struct turn){ .hold = HOLD_RATE_LIMIT,
				      .time = lane->throttle.closed_until };
	if (request->has_turn)
		return (struct turn){ .hold = HOLD_NONE, .time = FOREVER };
	if (now < request->patience.retry_time)
		return (struct turn){ .hold = HOLD_BACKOFF, .time = request->patience.retry_time };
	if (waits_for_probe(request))
		return (struct turn){ .hold = HOLD_OUTAGE, .time = FOREVER };
	if (!has_free_connection(request))
		return (struct turn){ .hold = HOLD_CONNECTION, .time = FOREVER };
	if (now < paced_time)
		return (struct turn){ .hold = HOLD_PACE, .time = paced_time };
	if (now < budget_time)
		return (struct turn){ .hold = HOLD_BUDGET, .time = budget_time };
	return (struct turn){ .hold = HOLD_NONE, .time = now };
}

/* A hedge does not count as in flight, so that dead connections cannot keep out their own cure. But
 * it would be one connection too many for a server that has named a limit. */
bool turn_has_room_for_hedge(const struct request *request, nanos now)
{
	const struct lane *lane = request->lane;

	if (lane->closed || lane->connections_are_scarce)
		return false;
	return now >= throttle_send_time(&lane->throttle, false) &&
	       now >= budget_send_time(lane->service->budget, rank_of(request));
}

void turn_take(struct request *request, nanos now)
{
	struct lane *lane = request->lane;

	assert(!request->has_turn && !lane->closed);
	request->has_turn = true;
	lane->in_flight++;
	if (!request->http.once)
		lane->service->in_flight++;
	lane_charge(lane, now);
}

void turn_end(struct request *request)
{
	struct lane *lane = request->lane;

	if (!request->has_turn)
		return;
	assert(lane->in_flight > 0);
	request->has_turn = false;
	lane->in_flight--;
	if (!request->http.once)
		lane->service->in_flight--;
}

const char *hold_describe(enum hold hold)
{
	static const char *const reasons[] = {
		[HOLD_NONE] = "nothing",
		[HOLD_READER] = "its reader",
		[HOLD_CLOSED] = "a new detail of the sandbox",
		[HOLD_RATE_LIMIT] = "the end of a wait that the server has asked for",
		[HOLD_BACKOFF] = "the time of its next try",
		[HOLD_OUTAGE] = "another request to succeed, as it is only a guess",
		[HOLD_CONNECTION] = "a free connection",
		[HOLD_PACE] = "the mount's share of the rate limit",
		[HOLD_BUDGET] = "the mount's budget",
	};

	return reasons[hold];
}
