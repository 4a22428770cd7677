#include "fuse/daemon.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "fuse/mountpoint.h"

static enum daemon_role await_report(int channel, pid_t child, struct fault *fault)
{
	/* One write of this size to a pipe is atomic. */
	bool delivered = read(channel, fault, sizeof(*fault)) == sizeof(*fault);

	close(channel);
	if (delivered && !fault->code)
		return DAEMON_PARENT;
	if (!delivered)
		fault_set(fault, EIO,
			  "the daemon ended before it had mounted; run with -f to see why");
	waitpid(child, NULL, 0);
	return DAEMON_FAILED;
}

/* If we kept stdout open, `$(e2bfs ...)` would wait for as long as the mount lasts. */
static void detach_stdio(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	log_use_syslog();
	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
}

/* An inherited descriptor would hold its lock, keep its pipe open or keep its file system busy for
 * as long as the mount lasts. Only one that a setting names, as in ca_file=/dev/fd/3, is needed. */
static void close_inherited(const struct config *config, int channel)
{
	DIR *open_files = opendir("/proc/self/fd");
	int key = path_descriptor(config->credentials.path), ca = path_descriptor(config->ca_file);

	if (!open_files)
		return;
	for (const struct dirent *entry; (entry = readdir(open_files));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && fd != dirfd(open_files) && fd != channel && fd != key &&
		    fd != ca)
			close(fd);
	}
	closedir(open_files);
}

static pid_t fork_with_pipe(int ends[static 2], struct fault *fault)
{
	pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

	if (child < 0)
		fault_set(
			fault, errno,
			"cannot start a process: %m; raise the limits on processes and open files");
	return child;
}

enum daemon_role daemon_fork(const struct config *config, int *channel, struct fault *fault)
{
	int ends[2];
	pid_t child = fork_with_pipe(ends, fault);

	if (child < 0)
		return DAEMON_FAILED;
	close(ends[child ? 1 : 0]);
	if (child)
		return await_report(ends[0], child, fault);
	close_inherited(config, ends[1]);
	detach_stdio();
	*channel = ends[1];
	return DAEMON_CHILD;
}

bool daemon_report(int channel, const struct fault *fault)
{
	struct fault report = { 0 };

	/* We leave the terminal only now, so that Ctrl-C can still stop a slow start. */
	if (fault)
		report = *fault;
	else
		setsid();
	bool delivered = write(channel, &report, sizeof(report)) == sizeof(report);

	close(channel);
	return delivered;
}

bool daemon_start_watcher(const char *mountpoint, int channel, struct fault *fault)
{
	int ends[2];
	char unused;
	pid_t child = fork_with_pipe(ends, fault);

	if (child < 0)
		return false;
	close(ends[child ? 0 : 1]);
	if (child)
		return true; /* the watcher sees the end of the pipe when we exit */

	setsid();
	if (channel >= 0)
		close(channel);
	prctl(PR_SET_NAME, "unmount-e2bfs");
	detach_stdio();
	if (read(ends[0], &unused, 1) == 0)
		mountpoint_clear_if_dead(mountpoint);
	_exit(0);
}
