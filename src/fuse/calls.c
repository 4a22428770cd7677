#include "fuse/calls.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "fuse/caller.h"

/* The kernel reports only a caller's first signal, so after that we poll for further ones. */
#define SIGNAL_POLL_INTERVAL (SECOND / 10)
/* A caller whose signals we cannot see waits this long after any signal. Most replies come sooner,
 * and Ctrl-C still works. */
#define UNSEEN_WAIT_LIMIT (2 * SECOND)
/* A caller who gets this many bytes is busy with them for a while. */
#define MANY_BYTES ((size_t)64 << 10)

struct parked_call {
	LIST_ENTRY(parked_call) link;
	struct call call;
	nanos first_signal;
	nanos next_signal_poll; /* FOREVER until the first signal */
	char argument[];	/* our copy of the op's name or bytes, which libfuse only lends */
};

struct calls *calls_of(fuse_req_t request)
{
	return fuse_req_userdata(request);
}

/* libfuse holds a lock here, so the answer has to wait for calls_retry(). */
static void on_interrupt(fuse_req_t request, void *context)
{
	struct parked_call *parked = context;

	(void)request;
	parked->first_signal = clock_now();
	parked->next_signal_poll = LONG_AGO;
}

/* Lends what @op points to in libfuse's buffer: a name to look up, bytes to write, or nothing. */
static struct span borrowed_argument(const struct op *op)
{
	if (op->name)
		return (struct span){ .data = op->name, .size = strlen(op->name) + 1 };
	return op->bytes;
}

static void park(struct calls *calls, const struct call *call, struct span argument)
{
	struct parked_call *parked = xmalloc(sizeof(*parked) + argument.size);
	struct op *op = &parked->call.op;

	*parked = (struct parked_call){ .call = *call, .next_signal_poll = FOREVER };
	if (argument.data) {
		memcpy(parked->argument, argument.data, argument.size);
		if (op->name)
			op->name = parked->argument;
		else
			op->bytes.data = parked->argument;
	}
	LIST_INSERT_HEAD(&calls->parked, parked, link);
	fuse_req_interrupt_func(call->request, on_interrupt, parked);
	log_debug("process %d waits, as its call cannot be answered yet", (int)op->pid);
}

/* Ends a parked call that has had its reply, or that is to get @error. */
static void unpark(struct parked_call *parked, int error)
{
	assert(error != PENDING);
	if (error)
		fuse_reply_err(parked->call.request, error);
	LIST_REMOVE(parked, link);
	free(parked);
}

/* Fails a call that is still waiting, and tells the work that it was waiting for. */
static void abandon(struct parked_call *parked, int error, const char *reason)
{
	const struct op *op = &parked->call.op;

	log_debug("process %d stops waiting, as %s", (int)op->pid, reason);
	if (op->demand.abandon)
		op->demand.abandon(op->demand.work);
	unpark(parked, error);
}

/* To read(), EAGAIN means that there is no more for now, and Python then returns what it has as if
 * that were the whole file. */
static int unmistakable(const struct op *op, int answer)
{
	bool is_for_read = op->about_to_read || op->size > 0;

	return answer == EAGAIN && is_for_read ? EBUSY : answer;
}

static int try_to_answer(struct call *call)
{
	int error = tree_resolve(&call->op);
	/* An open directory can be read to its end even after its node has been dropped. */
	bool continues_listing = call->op.directory && call->op.offset > 0;

	if (error && !continues_listing)
		return error;
	return unmistakable(&call->op, call->attempt(call));
}

void calls_serve(fuse_req_t request, call_attempt *attempt, struct op op)
{
	struct calls *calls = calls_of(request);
	const struct fuse_ctx *caller = fuse_req_ctx(request);
	struct span argument = borrowed_argument(&op);
	struct call call = { .request = request, .attempt = attempt, .op = op };
	nanos now = clock_now();

	call.op.tree = calls->tree;
	call.op.demand = demand_new(now, now);
	call.op.uid = caller->uid;
	call.op.pid = caller->pid;
	int answer = try_to_answer(&call);
	size_t bytes_read = MIN(call.op.bytes.size, call.op.size);

	calls->caller_is_away = answer == PENDING || bytes_read >= MANY_BYTES;
	if (answer == PENDING)
		park(calls, &call, argument);
	else if (answer)
		fuse_reply_err(request, answer);
}

static bool caller_gives_up(struct parked_call *parked, nanos now)
{
	if (now < parked->next_signal_poll)
		return false;
	parked->next_signal_poll = now + SIGNAL_POLL_INTERVAL;

	enum caller_wish wish = caller_wish(parked->call.op.pid);

	if (wish == CALLER_UNSEEN)
		return now - parked->first_signal >= UNSEEN_WAIT_LIMIT;
	return wish == CALLER_STOPS;
}

/* Returns when to try @parked again, or FOREVER if it has been ended. */
static nanos retry(struct parked_call *parked, nanos now)
{
	struct demand *demand = &parked->call.op.demand;

	demand_repeat(demand, now);
	int answer = try_to_answer(&parked->call);

	if (answer != PENDING) {
		unpark(parked, answer);
		return FOREVER;
	}
	if (caller_gives_up(parked, now)) {
		abandon(parked, EINTR, "it has had a signal");
		return FOREVER;
	}
	return MIN(demand->wake, parked->next_signal_poll);
}

nanos calls_retry(struct calls *calls, nanos now)
{
	struct parked_call *parked = LIST_FIRST(&calls->parked);
	nanos wake = FOREVER;

	while (parked) {
		struct parked_call *next = LIST_NEXT(parked, link);
		nanos again = retry(parked, now);

		wake = MIN(wake, again);
		parked = next;
	}
	return wake;
}

void calls_abort(struct calls *calls)
{
	struct parked_call *parked = LIST_FIRST(&calls->parked);

	while (parked) {
		struct parked_call *next = LIST_NEXT(parked, link);

		abandon(parked, ENOTCONN, "the mount is ending");
		parked = next;
	}
}
