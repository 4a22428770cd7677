#include "fuse/daemon.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "fuse/mountpoint.h"

/* Our end of the pipe to a parent that waits for the report, or -1. */
static int to_parent = -1;

/* If we kept stdout open, `$(e2bfs ...)` would wait for as long as the mount lasts. */
static void detach_stdio(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	log_use_syslog();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
}

/* Whether a setting names @fd, as ca_file=/dev/fd/3 does, and it is a file that can be read again.
 */
static bool is_needed(const struct config *config, int fd)
{
	struct stat status;

	for (size_t i = 0; i < config->local_files.count; i++) {
		const char *path = config->local_files.items[i].value;

		if ((text_starts_with(path, "/dev/fd/") ||
		     text_starts_with(path, "/proc/self/fd/")) &&
		    strtol(strrchr(path, '/') + 1, NULL, 10) == fd)
			return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	}
	return false;
}

/* An inherited descriptor would hold its lock, keep its pipe open or keep its file system busy for
 * as long as the mount lasts. */
static void close_inherited(const struct config *config)
{
	DIR *open_files = opendir("/proc/self/fd");

	if (!open_files)
		return;
	for (const struct dirent *entry; (entry = readdir(open_files));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && fd != dirfd(open_files) && !is_needed(config, fd))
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

static bool enter_background(const struct config *config, struct fault *fault)
{
	int ends[2];

	close_inherited(config);
	pid_t child = fork_with_pipe(ends, fault);

	if (child < 0)
		return false;
	close(ends[child ? 1 : 0]);
	if (!child) {
		to_parent = ends[1];
		detach_stdio();
		return true;
	}
	/* One write of this size to a pipe is atomic. */
	if (read(ends[0], fault, sizeof(*fault)) != sizeof(*fault))
		fault_set(fault, EIO,
			  "the daemon ended before it had mounted; run with -f to see why");
	if (!fault->code)
		exit(EXIT_SUCCESS);
	waitpid(child, NULL, 0);
	return false;
}

/* Implements auto_unmount, which fusermount3 before 3.17 offers to root only. The watcher is a
 * process that clears @mountpoint when we end. */
static bool start_watcher(const char *mountpoint, struct fault *fault)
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
	close(to_parent);
	prctl(PR_SET_NAME, "unmount-e2bfs");
	detach_stdio();
	if (read(ends[0], &unused, 1) == 0)
		mountpoint_clear_if_dead(mountpoint);
	_exit(0);
}

/* Each connection takes a descriptor. The soft limit is low only for the sake of programs that use
 * select(), which we do not. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
		log_debug("the limit on open files stays as it is: %m");
}

bool daemon_start(const struct config *config, struct fault *fault)
{
	raise_descriptor_limit();
	/* Every path is absolute by now, and we must not keep a directory busy. */
	if (chdir("/") != 0)
		return fail(fault, errno, "cannot enter /: %m; check its permissions");
	return (config->foreground || enter_background(config, fault)) &&
	       (!config->auto_unmount || start_watcher(config->mountpoint, fault));
}

bool daemon_report(const struct fault *fault)
{
	static const struct fault success;

	if (to_parent < 0)
		return true;
	/* We leave the terminal only now, so that Ctrl-C can still stop a slow start. */
	setsid();
	bool delivered = write(to_parent, fault ? fault : &success, sizeof(*fault)) > 0;

	close(to_parent);
	to_parent = -1;
	return delivered;
}
