/* Going into the background without losing the verdict: the command returns only once the mount
 * works, or with the reason why it does not. */
#pragma once
#include <stdbool.h>

#include "base/fault.h"

enum daemon_role {
	DAEMON_CHILD,  /* goes on, and owes one daemon_report() */
	DAEMON_PARENT, /* the child has mounted */
	DAEMON_FAILED, /* @fault says why */
};

/* Forks. In the child it returns at once, with *@channel set; the parent waits for the report. */
enum daemon_role daemon_fork(int *channel, struct fault *fault);
/* Sends @fault, or success for NULL, and closes @channel. False if nobody is waiting any more. */
bool daemon_report(int channel, const struct fault *fault);

/* For auto_unmount: leaves a process that clears @mountpoint once we have ended. It closes
 * its copy of @channel, which may be -1.
 * fusermount3 offers the same, but before 3.17 that works for root only. */
bool daemon_leave_watcher(const char *mountpoint, int channel, struct fault *fault);
