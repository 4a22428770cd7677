#include "fuse/daemon.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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

enum {
	READ_END,
	WRITE_END
};

/* The parent gets the whole report with one read(), as a write of up to PIPE_BUF is atomic. */
_Static_assert(sizeof(struct fault) <= PIPE_BUF, "a report must fit into one write");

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

static bool names_descriptor(const char *path, int fd)
{
	if (!text_starts_with(path, "/dev/fd/") && !text_starts_with(path, "/proc/self/fd/"))
		return false;
	const char *number = strrchr(path, '/') + 1;

	return strtol(number, NULL, 10) == fd;
}

static bool is_regular_file(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* A setting may name a descriptor, as ca_file=/dev/fd/3 does. If that is a regular file, we will
 * read it again later. */
static bool is_needed_later(const struct config *config, int fd)
{
	for (size_t i = 0; i < config->local_files.count; i++)
		if (names_descriptor(config->local_files.items[i].value, fd))
			return is_regular_file(fd);
	return false;
}

/* An inherited descriptor would hold its lock, keep its pipe open or keep its file system busy for
 * as long as the mount lasts. */
static void close_inherited(const struct config *config)
{
	DIR *open_files = opendir("/proc/self/fd");

	if (!open_files)
		return;
	for (struct dirent *entry = readdir(open_files); entry; entry = readdir(open_files)) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		bool is_inherited = fd > STDERR_FILENO && fd != dirfd(open_files);

		if (is_inherited && !is_needed_later(config, fd))
			close(fd);
	}
	closedir(open_files);
}

/* Returns as fork() does. Both processes then have both @ends of a new pipe. */
static pid_t fork_with_pipe(int ends[static 2], struct fault *fault)
{
	pid_t child = -1;

	if (pipe2(ends, O_CLOEXEC) == 0)
		child = fork();
	if (child < 0)
		fault_set(
			fault, errno,
			"cannot start a process: %m; raise the limits on processes and open files");
	return child;
}

/* Exits once @daemon has mounted. Returns only if it could not, with the reason in @fault. */
static void await_report(pid_t daemon, int from_daemon, struct fault *fault)
{
	if (read(from_daemon, fault, sizeof(*fault)) != sizeof(*fault))
		fault_set(fault, EIO,
			  "the daemon ended before it had mounted; run with -f to see why");
	if (fault->code == 0)
		exit(EXIT_SUCCESS);
	waitpid(daemon, NULL, 0);
}

/* Returns true in the new daemon. */
static bool enter_background(const struct config *config, struct fault *fault)
{
	int ends[2];

	close_inherited(config);
	pid_t child = fork_with_pipe(ends, fault);

	if (child < 0)
		return false;
	if (child > 0) {
		close(ends[WRITE_END]);
		await_report(child, ends[READ_END], fault);
		return false;
	}
	close(ends[READ_END]);
	to_parent = ends[WRITE_END];
	detach_stdio();
	return true;
}

/* Nothing is ever written to @from_daemon, so reading it ends when the daemon does. */
static _Noreturn void clear_after_daemon(int from_daemon, const char *mountpoint)
{
	char unused;

	setsid();
	close(to_parent);
	prctl(PR_SET_NAME, "unmount-e2bfs");
	detach_stdio();
	if (read(from_daemon, &unused, 1) == 0)
		mountpoint_clear_if_dead(mountpoint);
	_exit(EXIT_SUCCESS);
}

/* Implements auto_unmount, which fusermount3 before 3.17 offers to root only. The watcher is a
 * process that clears @mountpoint when we end. */
static bool start_watcher(const char *mountpoint, struct fault *fault)
{
	int ends[2];
	pid_t child = fork_with_pipe(ends, fault);

	if (child < 0)
		return false;
	if (child == 0) {
		close(ends[WRITE_END]);
		clear_after_daemon(ends[READ_END], mountpoint);
	}
	close(ends[READ_END]);
	return true;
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
	if (!config->foreground && !enter_background(config, fault))
		return false;
	if (config->auto_unmount)
		return start_watcher(config->mountpoint, fault);
	return true;
}

bool daemon_report(const struct fault *fault)
{
	static const struct fault success;
	const struct fault *report = fault ? fault : &success;

	if (to_parent < 0)
		return true;
	/* We leave the terminal only now, so that Ctrl-C can still stop a slow start. */
	setsid();
	bool delivered = write(to_parent, report, sizeof(*report)) > 0;

	close(to_parent);
	to_parent = -1;
	return delivered;
}
