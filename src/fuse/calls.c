#include "fuse/calls.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fuse/caller.h"

/* The kernel reports only a call's first signal, so after that we poll for further ones. */
#define WATCH_EVERY (SECOND / 10)

struct parked {
	LIST_ENTRY(parked) link;
	struct call call;
	struct demand demand;
	nanos watch_at;	 /* FOREVER until the caller has had a signal */
	nanos signalled; /* when it had the first */
	char payload[];
};

/* libfuse holds a lock here, so the answer has to wait for calls_retry(). */
static void on_interrupt(fuse_req_t request, void *context)
{
	struct parked *parked = context;

	(void)request;
	parked->watch_at = LONG_AGO;
	parked->signalled = clock_now();
}

static void park(struct calls *calls, const struct call *call, const struct demand *demand)
{
	struct parked *parked = xmalloc(sizeof(*parked) + call->payload.size);

	*parked = (struct parked){ .call = *call, .demand = *demand, .watch_at = FOREVER };
	if (call->payload.data)
		parked->call.payload.data =
			memcpy(parked->payload, call->payload.data, call->payload.size);
	LIST_INSERT_HEAD(&calls->parked, parked, link);
	fuse_req_interrupt_func(call->request, on_interrupt, parked);
}

/* Ends a parked call that has had its reply, or that is to get @error. */
static void unpark(struct parked *parked, int error)
{
	if (error)
		fuse_reply_err(parked->call.request, error);
	LIST_REMOVE(parked, link);
	free(parked);
}

static void abandon(struct parked *parked, int error)
{
	const struct operation *operation = &parked->demand.operation;

	if (operation->abandon)
		operation->abandon(operation->state);
	unpark(parked, error);
}

void calls_serve(struct calls *calls, const struct call *call)
{
	nanos now = clock_now();
	struct demand demand = demand_new(now, now);
	int answer = call->attempt(calls->tree, call, &demand);

	if (answer == PENDING)
		park(calls, call, &demand);
	else if (answer)
		fuse_reply_err(call->request, answer);
}

/* EINTR for every signal would break programs with timers. */
static bool caller_gives_up(struct parked *parked, nanos now)
{
	if (now < parked->watch_at)
		return false;
	parked->watch_at = now + WATCH_EVERY;
	return MAX(now - parked->signalled, 0) >=
	       caller_wait_limit(fuse_req_ctx(parked->call.request)->pid);
}

nanos calls_retry(struct calls *calls, nanos now)
{
	nanos wake = FOREVER;

	for (struct parked *parked = LIST_FIRST(&calls->parked), *next; parked; parked = next) {
		demand_repeat(&parked->demand, now);
		int answer = parked->call.attempt(calls->tree, &parked->call, &parked->demand);

		next = LIST_NEXT(parked, link);
		if (answer != PENDING)
			unpark(parked, answer);
		else if (caller_gives_up(parked, now))
			abandon(parked, EINTR);
		else
			wake = MIN(wake, MIN(parked->demand.wake, parked->watch_at));
	}
	return wake;
}

void calls_abort(struct calls *calls)
{
	for (struct parked *parked = LIST_FIRST(&calls->parked), *next; parked; parked = next) {
		next = LIST_NEXT(parked, link);
		abandon(parked, ENOTCONN);
	}
}
