#include "fuse/caller.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define BIT(signal) (1ULL << ((signal)-1))
/* Any other signal that is fatal shows as KILL. */
#define STOPPING (BIT(SIGKILL) | BIT(SIGINT) | BIT(SIGTERM) | BIT(SIGHUP) | BIT(SIGQUIT))
#define UNSEEN_WAIT_LIMIT (2 * SECOND)

static uint64_t mask_if(const char *line, const char *label)
{
	return text_starts_with(line, label) ? strtoull(line + strlen(label), NULL, 16) : 0;
}

/* The kernel numbers callers as our PID namespace does. In the /proc of another one, the same
 * number is another process. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

nanos caller_wait_limit(pid_t thread)
{
	char path[32], line[256];
	uint64_t pending = 0, blocked = 0;

	snprintf(path, sizeof(path), "/proc/%d/status", (int)thread);
	FILE *status = proc_is_ours() ? fopen(path, "re") : NULL;

	if (!status)
		return UNSEEN_WAIT_LIMIT;
	while (fgets(line, sizeof(line), status)) {
		pending |= mask_if(line, "SigPnd:") | mask_if(line, "ShdPnd:");
		blocked |= mask_if(line, "SigBlk:");
	}
	fclose(status);
	return pending & ~blocked & STOPPING ? 0 : FOREVER;
}
