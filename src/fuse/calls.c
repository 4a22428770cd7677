#include "fuse/calls.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* The kernel reports only a call's first signal, so after that we poll for further ones. */
#define WATCH_EVERY (SECOND / 10)
#define MANY_BYTES ((size_t)64 << 10)
#define BIT(signal) (1ULL << ((signal)-1))
/* The signals that end a wait. The kernel turns any other fatal signal into a pending SIGKILL. */
#define STOPPING (BIT(SIGKILL) | BIT(SIGINT) | BIT(SIGTERM) | BIT(SIGHUP) | BIT(SIGQUIT))
/* A caller that we cannot see, as in an outer PID namespace, waits this long after any signal. Most
 * replies come sooner, and Ctrl-C still works. */
#define UNSEEN_WAIT_LIMIT (2 * SECOND)

struct parked {
	LIST_ENTRY(parked) link;
	struct call call;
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

/* @given is the op's name or bytes. libfuse only lends them, so they are copied. */
static void park(struct calls *calls, const struct call *call, struct span given)
{
	struct parked *parked = xmalloc(sizeof(*parked) + given.size);

	*parked = (struct parked){ .call = *call, .watch_at = FOREVER };
	if (given.data)
		*(call->op.name ? &parked->call.op.name : &parked->call.op.bytes.data) =
			memcpy(parked->payload, given.data, given.size);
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
	const struct demand *demand = &parked->call.op.demand;

	if (demand->abandon)
		demand->abandon(demand->work);
	unpark(parked, error);
}

/* An open directory can be read to its end even after its node has been dropped. */
static int attempt(struct call *call)
{
	int answer = tree_resolve(&call->op);

	return answer && !(call->op.directory && call->op.offset) ? answer : call->attempt(call);
}

void calls_serve(struct calls *calls, struct call *call)
{
	const struct fuse_ctx *caller = fuse_req_ctx(call->request);
	struct op *op = &call->op;
	struct span given = op->name ? (struct span){ op->name, strlen(op->name) + 1 } : op->bytes;
	nanos now = clock_now();

	op->tree = calls->tree;
	op->demand = demand_new(now, now);
	op->uid = caller->uid;
	op->pid = caller->pid;
	int answer = attempt(call);

	calls->caller_is_away = answer == PENDING || MIN(op->bytes.size, op->size) >= MANY_BYTES;
	if (answer == PENDING)
		park(calls, call, given);
	else if (answer)
		fuse_reply_err(call->request, answer);
}

/* Returns the set of signals in a @line of /proc/PID/status that begins with @label, or else 0. */
static uint64_t mask_if(const char *line, const char *label)
{
	return text_starts_with(line, label) ? strtoull(line + strlen(label), NULL, 16) : 0;
}

/* The kernel numbers callers as our PID namespace does. In the /proc of another one, the same
 * number is another process. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

/* Returns how long after its first signal @thread may be kept waiting. The kernel does not say
 * which signal it was, and EINTR for every one would break programs with timers. */
static nanos wait_limit(pid_t thread)
{
	char path[32], line[256];
	uint64_t pending = 0, blocked = 0;

	snprintf(path, sizeof(path), "/proc/%d/status", (int)thread);
	FILE *status = proc_is_ours() ? fopen(path, "re") : NULL;

	if (!status)
		return UNSEEN_WAIT_LIMIT;
	while (fgets(line, sizeof(line), status)) {
		pending |= mask_if(line, "SigPnd:") | mask_if(line, "ShdPnd:");
		blocked |= mask_if(line, "SigBlk:");
	}
	fclose(status);
	return pending & ~blocked & STOPPING ? 0 : FOREVER;
}

static bool caller_gives_up(struct parked *parked, nanos now)
{
	if (now < parked->watch_at)
		return false;
	parked->watch_at = now + WATCH_EVERY;
	return MAX(now - parked->signalled, 0) >= wait_limit(parked->call.op.pid);
}

nanos calls_retry(struct calls *calls, nanos now)
{
	nanos wake = FOREVER;

	for (struct parked *parked = LIST_FIRST(&calls->parked), *next; parked; parked = next) {
		demand_repeat(&parked->call.op.demand, now);
		int answer = attempt(&parked->call);

		next = LIST_NEXT(parked, link);
		if (answer != PENDING)
			unpark(parked, answer);
		else if (caller_gives_up(parked, now))
			abandon(parked, EINTR);
		else
			wake = MIN(wake, MIN(parked->call.op.demand.wake, parked->watch_at));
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
