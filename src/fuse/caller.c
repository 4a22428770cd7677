#include "fuse/caller.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define BIT(signal) (UINT64_C(1) << ((signal)-1))
/* The kernel turns any other fatal signal into a pending SIGKILL. */
#define STOPPING_SIGNALS (BIT(SIGKILL) | BIT(SIGINT) | BIT(SIGTERM) | BIT(SIGHUP) | BIT(SIGQUIT))

/* The kernel numbers callers as our PID namespace does. In the /proc of another one, the same
 * number is another process. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) <= 0)
		return false;
	return strtol(self, NULL, 10) == getpid();
}

/* Returns the set of signals in a @line of /proc/PID/status that begins with @label, or else 0. */
static uint64_t signals_in(const char *line, const char *label)
{
	if (!text_starts_with(line, label))
		return 0;
	return strtoull(line + strlen(label), NULL, 16);
}

/* Returns the signals that are pending for the thread or its process, and are not blocked. */
static uint64_t read_deliverable_signals(FILE *status)
{
	char line[256];
	uint64_t pending = 0;
	uint64_t blocked = 0;

	while (fgets(line, sizeof(line), status)) {
		pending |= signals_in(line, "SigPnd:");
		pending |= signals_in(line, "ShdPnd:");
		blocked |= signals_in(line, "SigBlk:");
	}
	return pending & ~blocked;
}

enum caller_wish caller_wish(pid_t thread)
{
	char path[32];

	if (!proc_is_ours())
		return CALLER_UNSEEN;
	snprintf(path, sizeof(path), "/proc/%d/status", (int)thread);
	FILE *status = fopen(path, "re");

	if (!status)
		return CALLER_UNSEEN;
	uint64_t stopping = read_deliverable_signals(status) & STOPPING_SIGNALS;

	fclose(status);
	return stopping ? CALLER_STOPS : CALLER_WAITS;
}
