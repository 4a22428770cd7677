#include "fuse/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "fuse/daemon.h"
#include "fuse/session.h"

struct loop {
	struct queue *queue;
	struct tree *tree;
	int signals;
};

/* Takes over the signals that stop the daemon, and SIGUSR1, and returns their descriptor or -1. It
 * must be called before libcurl starts any thread. */
static int catch_signals(struct fault *fault)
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
	cache_run(&loop->tree->cache, now);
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

/* Returns false if one of the signals says to stop. */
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

/* Begins the first listing, and runs until its first page shows that the key and server work. */
static bool check_access(const struct loop *loop, struct fault *fault)
{
	struct pollfd signals = { .fd = loop->signals, .events = POLLIN };

	reload(loop->tree);
	do {
		nanos wake = take_turn(loop, clock_now());
		int access = 0;

		EACH_INSTANCE (loop->tree)
			if (!access && instance->component->check_access)
				access = instance->component->check_access(instance->state, fault);
		if (access != PENDING)
			return access == 0;
		queue_wait(loop->queue, &signals, 1, wake, clock_now());
	} while (handle_signals(loop));
	return fail(fault, EINTR,
		    "stopped by a signal before mounting; run it again, or mount with lazy");
}

static void serve(const struct loop *loop, struct session *session)
{
	struct pollfd watched[] = {
		{ .fd = loop->signals, .events = POLLIN },
		{ .fd = fuse_session_fd(session->fuse), .events = POLLIN },
	};
	const struct pollfd *signals = &watched[0], *kernel = &watched[1];

	loop->tree->cache.health.logging = true;
	for (;;) {
		nanos now = clock_now();
		nanos turn_wake = take_turn(loop, now);
		nanos call_wake = calls_retry(&session->calls, now);

		tree_collect(loop->tree, now);
		queue_wait(loop->queue, watched, COUNT_OF(watched), MIN(turn_wake, call_wake),
			   clock_now());
		if (signals->revents && !handle_signals(loop))
			return;
		if (kernel->revents && !session_serve(session))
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

static bool mount_and_serve(const struct loop *loop, struct fault *fault)
{
	struct session session = { .calls.tree = loop->tree };

	if ((!loop->tree->config->lazy && !check_access(loop, fault)) ||
	    !session_mount(&session, fault))
		return false;
	if (daemon_report(NULL))
		serve(loop, &session);
	session_unmount(&session);

	/* Work that is under way, such as a command, is finished. No signal cuts that short. */
	for (nanos wake = LONG_AGO; is_busy(loop->tree);) {
		queue_wait(loop->queue, NULL, 0, wake, clock_now());
		wake = take_turn(loop, clock_now());
	}
	return true;
}

bool loop_run(struct config *config, const struct component *const *components, struct fault *fault)
{
	struct loop loop = { .signals = catch_signals(fault) };
	struct e2b api = { 0 };

	loop.queue = loop.signals < 0 ? NULL : queue_new(config->ca_file, fault);
	if (!loop.queue)
		return false;
	e2b_init(&api, config, loop.queue);
	loop.tree = tree_new(&api, components);
	bool mounted = mount_and_serve(&loop, fault);

	tree_free(loop.tree);
	e2b_destroy(&api);
	queue_free(loop.queue);
	close(loop.signals);
	return mounted;
}
