#include "fuse/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "fuse/daemon.h"
#include "fuse/session.h"
#include "vfs/hooks.h"

struct loop {
	struct queue *queue;
	struct tree *tree;
	int signals; /* a signalfd */
};

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* Takes over the signals that stop the daemon, and SIGUSR1, and returns their descriptor or -1. It
 * must be called before libcurl starts any thread. */
static int catch_signals(struct fault *fault)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGUSR1);
	/* Under nohup, the mount is meant to outlast its terminal. */
	if (!is_ignored(SIGHUP))
		sigaddset(&caught, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &caught, NULL);

	int fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd < 0)
		fault_set(fault, errno,
			  "cannot watch for signals: %m; raise the limit on open files");
	return fd;
}

/* Returns false if one of the signals says to stop. */
static bool handle_signals(const struct loop *loop)
{
	struct signalfd_siginfo caught;

	while (read(loop->signals, &caught, sizeof(caught)) == sizeof(caught)) {
		if (caught.ssi_signo != SIGUSR1) {
			log_debug("stopping, because of signal %u", caught.ssi_signo);
			return false;
		}
		log_debug("reading everything anew, because of SIGUSR1");
		hooks_reload(loop->tree);
	}
	return true;
}

/* Takes in replies and sends what is due. Returns when to do so again if nothing happens. */
static nanos take_turn(const struct loop *loop, nanos now)
{
	/* Trimming comes before the replies, so that a reader who waits for one gets its file even
	 * if that is over the limit. */
	cache_run(&loop->tree->cache, now);
	hooks_prepare(loop->tree, now);
	queue_run(loop->queue, now);
	return hooks_run(loop->tree, now);
}

/* Begins the first listing, and runs until its first page shows that the key and server work. */
static bool check_access(const struct loop *loop, struct fault *fault)
{
	struct pollfd signals = { .fd = loop->signals, .events = POLLIN };

	hooks_reload(loop->tree);
	do {
		nanos wake = take_turn(loop, clock_now());
		int answer = hooks_check_access(loop->tree, fault);

		if (answer != PENDING)
			return answer == 0;
		queue_wait(loop->queue, &signals, 1, wake, clock_now());
	} while (handle_signals(loop));
	return fail(fault, EINTR,
		    "stopped by a signal before mounting; run it again, or mount with lazy");
}

/* Returns when a signal says to stop, or the mount is gone. */
static void serve(const struct loop *loop, struct session *session)
{
	struct pollfd watched[] = {
		{ .fd = loop->signals, .events = POLLIN },
		{ .fd = fuse_session_fd(session->fuse), .events = POLLIN },
	};
	const struct pollfd *signals = &watched[0];
	const struct pollfd *kernel = &watched[1];

	/* Until now, a failure would have been reported as the reason for not mounting. */
	loop->tree->cache.health.logging = true;
	for (;;) {
		nanos now = clock_now();
		nanos turn_wake = take_turn(loop, now);
		nanos call_wake = calls_retry(&session->calls, now);
		nanos wake = MIN(turn_wake, call_wake);

		tree_collect(loop->tree, now);
		queue_wait(loop->queue, watched, COUNT_OF(watched), wake, clock_now());
		if (signals->revents && !handle_signals(loop))
			return;
		if (kernel->revents && !session_serve(session)) {
			log_debug("stopping, because the mount is gone");
			return;
		}
	}
}

/* Finishes the work that is under way, such as a command. No signal cuts that short. */
static void finish_work(const struct loop *loop)
{
	nanos wake = LONG_AGO;

	while (hooks_is_busy(loop->tree)) {
		queue_wait(loop->queue, NULL, 0, wake, clock_now());
		wake = take_turn(loop, clock_now());
	}
}

static bool mount_and_serve(const struct loop *loop, struct fault *fault)
{
	struct session session = { .calls.tree = loop->tree };

	if (!loop->tree->config->lazy && !check_access(loop, fault))
		return false;
	if (!session_mount(&session, fault))
		return false;
	/* If the command was interrupted meanwhile, its user expects no mount. */
	bool is_wanted = daemon_report(NULL);

	if (is_wanted)
		serve(loop, &session);
	session_unmount(&session);
	finish_work(loop);
	return true;
}

bool loop_run(struct config *config, const struct component *const *components, struct fault *fault)
{
	struct loop loop = { .signals = catch_signals(fault) };
	struct e2b api = { 0 };

	if (loop.signals < 0)
		return false;
	loop.queue = queue_new(config->ca_file, fault);
	if (!loop.queue) {
		close(loop.signals);
		return false;
	}
	e2b_init(&api, config, loop.queue);
	loop.tree = tree_new(&api, components);
	bool mounted = mount_and_serve(&loop, fault);

	tree_free(loop.tree);
	e2b_destroy(&api);
	queue_free(loop.queue);
	close(loop.signals);
	return mounted;
}
