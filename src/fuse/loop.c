#include "fuse/loop.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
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
			  "cannot watch for signals: %s; raise the limit on open files",
			  strerror(errno));
	return fd;
}

/* False if one of them says to stop. */
static bool handle_signals(const struct loop *loop)
{
	struct signalfd_siginfo caught;

	while (read(loop->signals, &caught, sizeof(caught)) == sizeof(caught)) {
		if (caught.ssi_signo != SIGUSR1)
			return false;
		cache_read_all(loop->cache);
	}
	return true;
}

bool loop_check_access(const struct loop *loop, struct fault *fault)
{
	struct pollfd signals = { .fd = loop->signals, .events = POLLIN };

	cache_read_all(loop->cache);
	do {
		nanos wake = cache_run(loop->cache, clock_now());
		int access = cache_check_access(loop->cache, fault);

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

	cache_start_logging(loop->cache);
	for (;;) {
		nanos now = clock_now();
		nanos cache_wake = cache_run(loop->cache, now);
		nanos call_wake = session_retry(session, now);

		tree_collect(loop->tree, now);
		queue_wait(loop->queue, watched, WATCH_COUNT, MIN(cache_wake, call_wake),
			   clock_now());
		if (watched[WATCH_SIGNALS].revents && !handle_signals(loop))
			return;
		if (watched[WATCH_KERNEL].revents && !session_serve(session))
			return;
	}
}

void loop_finish_commands(const struct loop *loop)
{
	for (nanos wake = LONG_AGO; cache_has_commands(loop->cache);) {
		queue_wait(loop->queue, NULL, 0, wake, clock_now());
		wake = cache_run(loop->cache, clock_now());
	}
}
