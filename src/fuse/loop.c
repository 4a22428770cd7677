#include "fuse/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
	WATCH_SIGNALS,
	WATCH_KERNEL,
	WATCH_COUNT
};

int loop_catch_signals(struct fault *fault)
{
	struct sigaction hangup;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGUSR1);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
		sigaddset(&caught, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &caught, NULL);

	int fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd < 0)
		fault_set(fault, errno,
			  "cannot watch for signals: %m; raise the limit on open files");
	return fd;
}

/* A loop over the started components, each of which is called "instance" in its body. */
#define EACH_INSTANCE(tree)                                                                        \
	for (const struct instance *instance = (tree)->instances.items;                            \
	     instance < (tree)->instances.items + (tree)->instances.count; instance++)

static void reload(const struct tree *tree)
{
	EACH_INSTANCE (tree)
		if (instance->component->reload)
			instance->component->reload(instance->state);
}

/* Takes in replies and sends what is due. Returns when to do so again if nothing happens. */
static nanos take_turn(const struct loop *loop, nanos now)
{
	nanos wake = FOREVER;

	/* Trimming comes before the replies, so that a reader who waits for one gets its file even
	 * if that is over the limit. */
	cache_trim(&loop->tree->cache);
	EACH_INSTANCE (loop->tree)
		if (instance->component->prepare)
			instance->component->prepare(instance->state, now);
	queue_run(loop->queue, now);
	EACH_INSTANCE (loop->tree) {
		nanos next = instance->component->run
				     ? instance->component->run(instance->state, now)
				     : FOREVER;

		wake = MIN(wake, next);
	}
	return wake;
}

/* False if one of them says to stop. */
static bool handle_signals(const struct loop *loop)
{
	struct signalfd_siginfo caught;

	while (read(loop->signals, &caught, sizeof(caught)) == sizeof(caught)) {
		if (caught.ssi_signo != SIGUSR1)
			return false;
		reload(loop->tree);
	}
	return true;
}

static int check_access(const struct tree *tree, struct fault *fault)
{
	int answer = 0;

	EACH_INSTANCE (tree)
		if (!answer && instance->component->check_access)
			answer = instance->component->check_access(instance->state, fault);
	return answer;
}

bool loop_check_access(const struct loop *loop, struct fault *fault)
{
	struct pollfd signals = { .fd = loop->signals, .events = POLLIN };

	reload(loop->tree);
	do {
		nanos wake = take_turn(loop, clock_now());
		int access = check_access(loop->tree, fault);

		if (access != PENDING)
			return access == 0;
		queue_wait(loop->queue, &signals, 1, wake, clock_now());
	} while (handle_signals(loop));
	return fail(fault, EINTR,
		    "stopped by a signal before mounting; run it again, or mount with lazy");
}

void loop_serve(const struct loop *loop, struct session *session)
{
	struct pollfd watched[WATCH_COUNT] = {
		[WATCH_SIGNALS] = { .fd = loop->signals, .events = POLLIN },
		[WATCH_KERNEL] = { .fd = session_fd(session), .events = POLLIN },
	};

	loop->tree->cache.health.logging = true;
	for (;;) {
		nanos now = clock_now();
		nanos turn_wake = take_turn(loop, now);
		nanos call_wake = session_retry(session, now);

		tree_collect(loop->tree, now);
		queue_wait(loop->queue, watched, WATCH_COUNT, MIN(turn_wake, call_wake),
			   clock_now());
		if (watched[WATCH_SIGNALS].revents && !handle_signals(loop))
			return;
		if (watched[WATCH_KERNEL].revents && !session_serve(session))
			return;
	}
}

static bool is_busy(const struct tree *tree)
{
	EACH_INSTANCE (tree)
		if (instance->component->is_busy && instance->component->is_busy(instance->state))
			return true;
	return false;
}

void loop_finish(const struct loop *loop)
{
	for (nanos wake = LONG_AGO; is_busy(loop->tree);) {
		queue_wait(loop->queue, NULL, 0, wake, clock_now());
		wake = take_turn(loop, clock_now());
	}
}
