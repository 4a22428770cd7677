/* What the rest of the daemon knows of a command: who wrote what to which sandbox's ctl file. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/content.h"

/* No lease is longer while commands are allowed. A writer is answered this long after its result is
 * known, when the kernel has nothing older left to show. */
#define CTL_LEASE (SECOND / 2)

struct job_request {
	const char *id;
	struct span text;
	uid_t uid;
	pid_t pid;
	bool may_be_cut; /* .text may be only the first part of what was written */
};

/* One command, from its write until its result has been collected. */
struct job;
