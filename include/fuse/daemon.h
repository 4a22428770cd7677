/* Puts the daemon in the background. Unlike with daemon(3), the command returns only once the mount
 * works, or with the reason why it does not. */
#pragma once
#include <stdbool.h>

#include "base/fault.h"
#include "config/config.h"

enum daemon_role {
	DAEMON_CHILD,  /* the caller goes on, and must call daemon_report() once */
	DAEMON_PARENT, /* the child has mounted */
	DAEMON_FAILED, /* @fault says why */
};

/* Forks. In the child it returns at once, with *@channel set and no inherited descriptor that
 * @config does not name. The parent waits for the report. */
enum daemon_role daemon_fork(const struct config *config, int *channel, struct fault *fault);
/* Sends @fault, or success for NULL, and closes @channel. False if nobody is waiting any more. */
bool daemon_report(int channel, const struct fault *fault);

/* Implements auto_unmount, which fusermount3 before 3.17 offers to root only. It starts a process
 * that clears @mountpoint when we end. That process closes its copy of @channel, which may be
 * -1. */
bool daemon_start_watcher(const char *mountpoint, int channel, struct fault *fault);
