#include "mount/caller.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define BIT(signal) (1ULL << ((signal)-1))
/* Any other signal that is fatal shows as KILL. */
#define STOPPING (BIT(SIGKILL) | BIT(SIGINT) | BIT(SIGTERM) | BIT(SIGHUP) | BIT(SIGQUIT))

static uint64_t mask_if(const char *line, const char *label)
{
	return text_starts_with(line, label) ? strtoull(line + strlen(label), NULL, 16) : 0;
}

bool caller_is_told_to_stop(pid_t thread)
{
	char path[32], line[256];
	uint64_t pending = 0, blocked = 0;

	snprintf(path, sizeof(path), "/proc/%d/status", (int)thread);
	FILE *status = fopen(path, "re");

	if (!status)
		return true;
	while (fgets(line, sizeof(line), status)) {
		pending |= mask_if(line, "SigPnd:") | mask_if(line, "ShdPnd:");
		blocked |= mask_if(line, "SigBlk:");
	}
	fclose(status);
	return pending & ~blocked & STOPPING;
}
