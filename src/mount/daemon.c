#include "mount/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"

static enum daemon_role await_report(int channel, pid_t child, struct fault *fault)
{
	/* One write of this size to a pipe is atomic. */
	bool heard = read(channel, fault, sizeof(*fault)) == sizeof(*fault);

	close(channel);
	if (heard && !fault->code)
		return DAEMON_PARENT;
	if (!heard)
		fault_set(fault, EIO,
			  "the daemon ended before it had mounted; run with -f to see why");
	waitpid(child, NULL, 0);
	return DAEMON_FAILED;
}

/* Or `$(e2bfs ...)` would wait for as long as the mount lasts. */
static void let_go_of_stdio(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	log_use_syslog();
	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
}

enum daemon_role daemon_fork(int *channel, struct fault *fault)
{
	int ends[2];
	pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

	if (child < 0) {
		fault_set(fault, errno, "cannot go into the background: %s; try -f",
			  strerror(errno));
		return DAEMON_FAILED;
	}
	close(ends[child ? 1 : 0]);
	if (child)
		return await_report(ends[0], child, fault);
	let_go_of_stdio();
	*channel = ends[1];
	return DAEMON_CHILD;
}

bool daemon_report(int channel, const struct fault *fault)
{
	struct fault report = { 0 };

	/* Not sooner: until now, Ctrl-C is meant for us too. */
	if (fault)
		report = *fault;
	else
		setsid();
	bool heard = write(channel, &report, sizeof(report)) == sizeof(report);

	close(channel);
	return heard;
}
