#include "fuse/mountpoint.h"

#include <errno.h>
#include <fcntl.h>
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
#include "base/path.h"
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

/* Runs @task in a child that is killed if it hangs, and tells whether it exited with 0. */
static bool succeeds_in_child(int (*task)(const char *path), const char *path)
{
	int status;
	sigset_t none;

	/* Whoever started us may have left these signals ignored or blocked. */
	signal(SIGCHLD, SIG_DFL);
	pid_t child = fork();

	if (child == 0) {
		signal(SIGALRM, SIG_DFL);
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		alarm(CHILD_TIMEOUT_SECONDS);
		_exit(task(path));
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static int test_if_dead(const char *path)
{
	struct statfs unused;

	return !(statfs(path, &unused) != 0 && (errno == ENOTCONN || errno == ECONNABORTED));
}

static int detach(const char *path)
{
	if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		return 0;
	execlp(FUSERMOUNT, FUSERMOUNT, "-u", "-z", "-q", "--", path, NULL);
	return 1;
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

	if (top.is_e2bfs && top.is_ours && succeeds_in_child(test_if_dead, path) &&
	    succeeds_in_child(detach, path))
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

static bool check_outside(const char *name, const char *paths, const char *separators,
			  const char *mountpoint, struct fault *fault)
{
	char *list = xstrdup(paths);
	bool outside = true;

	for (char *rest = list; rest && outside;) {
		const char *path = strsep(&rest, separators);

		outside = !path_leads_through(path, mountpoint) ||
			  fail(fault, EINVAL,
			       "%s %s is under the mount point, which would hide it; move it "
			       "elsewhere",
			       name, path);
	}
	free(list);
	return outside;
}

/* We read these files while serving. Under our own mount, that would be a deadlock. */
static bool check_files_outside(const struct config *config, struct fault *fault)
{
	const struct {
		const char *name, *paths, *separators;
	} settings[] = {
		{ "key_file", config->key_file, "" },
		{ "token_file", config->token_file, "" },
		{ "the e2b login", config->credentials.path, "" }, /* if it is neither of those */
		{ "ca_file", config->ca_file, "" },
		{ "SSL_CERT_FILE", getenv("SSL_CERT_FILE"), "" },
		{ "SSL_CERT_DIR", getenv("SSL_CERT_DIR"), ":" },
	};

	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (settings[i].paths &&
		    !check_outside(settings[i].name, settings[i].paths, settings[i].separators,
				   config->mountpoint, fault))
			return false;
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
	char *path = path_resolve(config->mountpoint);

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
