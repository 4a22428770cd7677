#include "base/path.h"

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

const char *path_home(void)
{
	const char *home = getenv("HOME");

	if (home && *home)
		return home;
	const struct passwd *user = getpwuid(getuid());

	return user ? user->pw_dir : NULL;
}

char *path_absolute(const char *path)
{
	const char *home = text_starts_with(path, "~/") ? path_home() : NULL;
	char here[PATH_MAX];

	if (home)
		return xformat("%s%s", home, path + 1);
	if (path[0] == '/' || !getcwd(here, sizeof(here)))
		return xstrdup(path);
	return xformat("%s/%s", strcmp(here, "/") == 0 ? "" : here, path);
}

char *path_resolve(const char *path)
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

bool path_leads_through(const char *path, const char *directory)
{
	size_t length = strlen(directory);
	bool inside = false;

	for (size_t end = 1; path[end - 1] && !inside; end++) {
		if (path[end] && path[end] != '/')
			continue;
		char *prefix = xstrndup(path, end), *resolved = path_resolve(prefix);

		inside = resolved && text_starts_with(resolved, directory) &&
			 (!resolved[length] || resolved[length] == '/');
		free(resolved);
		free(prefix);
	}
	return inside;
}

int path_descriptor(const char *path)
{
	struct stat status;

	if (!path ||
	    !(text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/")))
		return -1;
	int fd = (int)strtol(strrchr(path, '/') + 1, NULL, 10);

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? fd : -1;
}
