#include "fuse/mountpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

#define FUSERMOUNT "fusermount3"
#define CHILD_TIMEOUT_SECONDS 2

struct mount_info {
	bool is_fuse, is_e2bfs, is_ours;
	char type[64];
};

/* Describes the topmost mount at @path. The result is all zeroes if there is none. */
static struct mount_info find_top_mount(const char *path)
{
	struct mount_info top = { 0 };
	FILE *table = setmntent("/proc/self/mounts", "re");

	for (const struct mntent *mount; table && (mount = getmntent(table));) {
		if (strcmp(mount->mnt_dir, path) != 0)
			continue;
		const char *owner = hasmntopt(mount, "user_id");

		top.is_fuse = text_starts_with(mount->mnt_type, "fuse");
		top.is_e2bfs = strcmp(mount->mnt_type, "fuse.e2bfs") == 0;
		top.is_ours = owner && strtoul(owner + strlen("user_id="), NULL, 10) == getuid();
		snprintf(top.type, sizeof(top.type), "%s", mount->mnt_type);
	}
	if (table)
		endmntent(table);
	return top;
}

/* Runs in a child, which is killed if the mount is hung rather than dead. It exits with 0 if it has
 * unmounted @path. */
static _Noreturn void unmount_if_dead(const char *path)
{
	struct statfs unused;
	sigset_t none;

	/* Whoever started us may have left the signal ignored or blocked. */
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	alarm(CHILD_TIMEOUT_SECONDS);

	if (statfs(path, &unused) == 0 || (errno != ENOTCONN && errno != ECONNABORTED))
		_exit(EXIT_FAILURE);
	if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		_exit(EXIT_SUCCESS);
	execlp(FUSERMOUNT, FUSERMOUNT, "-u", "-z", "-q", "--", path, NULL);
	_exit(EXIT_FAILURE);
}

static bool check_not_mounted(const char *path, struct fault *fault)
{
	struct mount_info top = find_top_mount(path);

	return !top.is_fuse || fail(fault, EBUSY,
				    "%s is already mounted (%s%s); unmount it with " FUSERMOUNT
				    " -u, or choose another directory",
				    path, top.type, top.is_ours ? "" : ", by another user");
}

void mountpoint_clear_if_dead(const char *path)
{
	struct mount_info top = find_top_mount(path);
	int status;

	if (!top.is_e2bfs || !top.is_ours)
		return;
	signal(SIGCHLD,
	       SIG_DFL); /* if it were left ignored, there would be no status to wait for */
	pid_t child = fork();

	if (child == 0)
		unmount_if_dead(path);
	if (child > 0 && waitpid(child, &status, 0) == child && status == 0)
		log_notice("cleared the dead mount that an earlier e2bfs left on %s", path);
}

static bool check_directory(const char *path, struct fault *fault)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
		return fail(fault, ENOTDIR,
			    "the mount point %s is not a directory; choose one that is", path);
	return geteuid() == 0 || access(path, W_OK) == 0 ||
	       fail(fault, errno,
		    "cannot mount on %s: %m; choose a directory that you may write to", path);
}

/* Resolves the symlinks in @path, and returns a string that the caller frees, or NULL with errno
 * set. Unlike realpath() alone, this works on the root of a dead or hung mount. */
static char *resolve(const char *path)
{
	char link[32], target[PATH_MAX];
	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t size = readlink(link, target, sizeof(target));

	close(fd);
	return size < 0 ? realpath(path, NULL) : xstrndup(target, (size_t)size);
}

/* Whether opening the absolute @path passes through the resolved @directory. */
static bool leads_through(const char *path, const char *directory)
{
	bool inside = false;

	for (size_t end = 1; path[end - 1] && !inside; end++) {
		if (path[end] && path[end] != '/')
			continue;
		char *prefix = xstrndup(path, end), *resolved = resolve(prefix);

		inside = resolved && text_path_is_within(resolved, directory);
		free(resolved);
		free(prefix);
	}
	return inside;
}

/* We read these files while serving. Under our own mount, that would be a deadlock. */
static bool check_files_outside(const struct config *config, struct fault *fault)
{
	for (size_t i = 0; i < config->local_files.count; i++) {
		const struct pair *file = &config->local_files.items[i];

		if (leads_through(file->value, config->mountpoint))
			return fail(fault, EINVAL,
				    "%s %s is under the mount point, which would hide it; move it "
				    "elsewhere",
				    file->key, file->value);
	}
	return true;
}

static bool check_fuse(struct fault *fault)
{
	struct stat status;

	if (stat("/dev/fuse", &status) != 0 || !S_ISCHR(status.st_mode))
		return fail(
			fault, ENODEV,
			"there is no /dev/fuse; run `modprobe fuse`, or start the container with "
			"--device /dev/fuse");
	return access("/dev/fuse", R_OK | W_OK) == 0 ||
	       fail(fault, errno, "cannot open /dev/fuse: %m; as root, run `chmod 666 /dev/fuse`");
}

bool mountpoint_prepare(struct config *config, struct fault *fault)
{
	char *path = resolve(config->mountpoint);

	if (!path)
		return fail(
			fault, errno, "cannot use the mount point %s: %m; %s", config->mountpoint,
			errno == ENOENT ? "create it with mkdir -p" : "choose another directory");
	replace_string(&config->mountpoint, path);
	mountpoint_clear_if_dead(path);
	return check_not_mounted(path, fault) && check_directory(path, fault) &&
	       check_files_outside(config, fault) && check_fuse(fault);
}

int mountpoint_lock(const char *path, struct fault *fault)
{
	if (!check_not_mounted(path, fault))
		return -1;
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0) {
		fault_set(fault, errno,
			  "cannot open the mount point %s: %m; choose another directory", path);
		return -1;
	}
	/* We go on without the lock after a second, because a script may hold it with flock(1). */
	for (int tries = 0;
	     tries < 100 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++)
		usleep(10000);
	if (check_not_mounted(path, fault))
		return fd;
	close(fd);
	return -1;
}
