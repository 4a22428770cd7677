/* A job carries out one command. It sends an action, and then reads the sandbox's detail, which
 * tells the result and also brings the listing up to date. An action that has a condition is
 * preceded by a detail as well.
 *
 * No action that may have arrived is sent again, and once one has been sent the job goes on even
 * without its writer. */
#pragma once
#include <sys/queue.h>

#include "ctl/command.h"
#include "ctl/outcome.h"
#include "fleet/fleet.h"

/* No lease is longer while commands are allowed. A writer is answered this long after its result is
 * known, when the kernel has nothing older left to show. */
#define CTL_LEASE (SECOND / 2)

/* The state of ctl_component. */
struct ctl {
	struct fleet *fleet;
	LIST_HEAD(, job) active; /* the jobs that have a request */
	struct pool outcomes;
};

/* Takes the @command that @writer wrote for the sandbox @id, and sends nothing yet. If @refusal has
 * a code, the job has already failed with it. The caller releases the result. */
struct job *job_new(struct ctl *ctl, const char *id, struct command command,
		    const struct fault *refusal, struct writer writer);
/* Carries @job out. Returns PENDING, and then its result as often as it is asked: 0 or an errno.
 * If @demand is abandoned before anything has been sent, the job waits for another demand. */
int job_demand(struct job *job, struct demand *demand);
/* NULL is fine. */
void job_release(struct job *job);
