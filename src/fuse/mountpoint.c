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
/* A mount that takes longer to answer is hung, or alive and slow, and is left alone. */
#define PROBE_TIMEOUT_SECONDS 2
/* We go on without the lock after a second, because a script may hold it with flock(1). */
#define LOCK_TRIES 100
#define LOCK_PAUSE_MICROSECONDS 10000

struct mount_info {
	bool is_fuse;
	bool is_e2bfs;
	bool is_ours; /* this user has mounted it */
	char type[64];
};

static bool is_mounted_by_us(const struct mntent *mount)
{
	const char *option = hasmntopt(mount, "user_id");

	if (!option)
		return false;
	return strtoul(option + strlen("user_id="), NULL, 10) == getuid();
}

static struct mount_info describe(const struct mntent *mount)
{
	struct mount_info info = {
		.is_fuse = text_starts_with(mount->mnt_type, "fuse"),
		.is_e2bfs = strcmp(mount->mnt_type, "fuse.e2bfs") == 0,
		.is_ours = is_mounted_by_us(mount),
	};

	snprintf(info.type, sizeof(info.type), "%s", mount->mnt_type);
	return info;
}

/* Describes the topmost mount at @path, which is the last in the table. The result is all zeroes if
 * there is none. */
static struct mount_info find_top_mount(const char *path)
{
	struct mount_info top = { 0 };
	FILE *table = setmntent("/proc/self/mounts", "re");

	if (!table)
		return top;
	for (const struct mntent *mount = getmntent(table); mount; mount = getmntent(table))
		if (strcmp(mount->mnt_dir, path) == 0)
			top = describe(mount);
	endmntent(table);
	return top;
}

static void die_after(unsigned seconds)
{
	sigset_t none;

	/* Whoever started us may have left the signal ignored or blocked. */
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	alarm(seconds);
}

/* Whether the daemon of the mount at @path has ended. If it hangs, so does this. */
static bool is_dead(const char *path)
{
	struct statfs unused;

	if (statfs(path, &unused) == 0)
		return false;
	return errno == ENOTCONN || errno == ECONNABORTED;
}

/* Runs in a child, which exits with 0 if it has unmounted @path. Only root may unmount by itself,
 * and other users need fusermount3. */
static _Noreturn void unmount_if_dead(const char *path)
{
	die_after(PROBE_TIMEOUT_SECONDS);
	if (!is_dead(path))
		_exit(EXIT_FAILURE);
	if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		_exit(EXIT_SUCCESS);
	execlp(FUSERMOUNT, FUSERMOUNT, "-u", "-z", "-q", "--", path, NULL);
	_exit(EXIT_FAILURE);
}

static bool ends_in_success(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child && status == 0;
}

void mountpoint_clear_if_dead(const char *path)
{
	struct mount_info top = find_top_mount(path);

	if (!top.is_e2bfs || !top.is_ours)
		return;
	/* If this signal were left ignored, there would be no status to wait for. */
	signal(SIGCHLD, SIG_DFL);
	pid_t child = fork();

	if (child == 0)
		unmount_if_dead(path);
	if (child > 0 && ends_in_success(child))
		log_notice("cleared the dead mount that an earlier e2bfs left on %s", path);
}

static bool check_not_mounted(const char *path, struct fault *fault)
{
	struct mount_info top = find_top_mount(path);
	const char *by_whom = top.is_ours ? "" : ", by another user";

	if (top.is_fuse)
		return fail(fault, EBUSY,
			    "%s is already mounted (%s%s); unmount it with " FUSERMOUNT
			    " -u, or choose another directory",
			    path, top.type, by_whom);
	return true;
}

static bool check_directory(const char *path, struct fault *fault)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
		return fail(fault, ENOTDIR,
			    "the mount point %s is not a directory; choose one that is", path);
	if (geteuid() != 0 && access(path, W_OK) != 0)
		return fail(fault, errno,
			    "cannot mount on %s: %m; choose a directory that you may write to",
			    path);
	return true;
}

/* Resolves the symlinks in @path, and returns a string that the caller frees, or NULL with errno
 * set. Unlike realpath() alone, this works on the root of a dead or hung mount. */
static char *resolve(const char *path)
{
	char link[32];
	char target[PATH_MAX];
	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t size = readlink(link, target, sizeof(target));

	close(fd);
	if (size < 0)
		return realpath(path, NULL); /* there is no /proc */
	return xstrndup(target, (size_t)size);
}

/* Whether the first @length bytes of @path name something in the resolved @directory. */
static bool prefix_is_within(const char *path, size_t length, const char *directory)
{
	char *prefix = xstrndup(path, length);
	char *resolved = resolve(prefix);
	bool is_within = resolved && text_path_is_within(resolved, directory);

	free(resolved);
	free(prefix);
	return is_within;
}

/* Whether opening the absolute @path passes through the resolved @directory. Each step is checked,
 * as a link may lead out of the directory again. */
static bool leads_through(const char *path, const char *directory)
{
	size_t length = strlen(path);

	for (size_t end = 1; end <= length; end++) {
		bool ends_name = end == length || path[end] == '/';

		if (ends_name && prefix_is_within(path, end, directory))
			return true;
	}
	return false;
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
	if (access("/dev/fuse", R_OK | W_OK) != 0)
		return fail(fault, errno,
			    "cannot open /dev/fuse: %m; as root, run `chmod 666 /dev/fuse`");
	return true;
}

bool mountpoint_prepare(struct config *config, struct fault *fault)
{
	char *path = resolve(config->mountpoint);

	if (!path) {
		const char *remedy =
			errno == ENOENT ? "create it with mkdir -p" : "choose another directory";

		return fail(fault, errno, "cannot use the mount point %s: %m; %s",
			    config->mountpoint, remedy);
	}
	replace_string(&config->mountpoint, path);
	mountpoint_clear_if_dead(path);
	return check_not_mounted(path, fault) && check_directory(path, fault) &&
	       check_files_outside(config, fault) && check_fuse(fault);
}

static void try_to_lock(int fd)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			return;
		usleep(LOCK_PAUSE_MICROSECONDS);
	}
	log_debug("mounting without the lock on the mount point, as another process keeps it");
}

int mountpoint_lock(const char *path, struct fault *fault)
{
	/* This is also checked before the lock, because opening another daemon's mount
	 * could hang. */
	if (!check_not_mounted(path, fault))
		return -1;
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0) {
		fault_set(fault, errno,
			  "cannot open the mount point %s: %m; choose another directory", path);
		return -1;
	}
	try_to_lock(fd);
	if (!check_not_mounted(path, fault)) {
		close(fd);
		return -1;
	}
	return fd;
}
