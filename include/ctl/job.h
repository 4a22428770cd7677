/* A job carries out one command. No request of it is sent twice, and once one has been sent the job
 * goes on even without its writer.
 *
 * The status of a reply does not tell the result: a 404 may mean paused, a 409 may mean done, and a
 * 204 may have been cut short by the plan. So the job then reads the sandbox's detail, which also
 * brings the listing up to date. */
#pragma once
#include <sys/queue.h>

#include "ctl/command.h"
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

/* Takes the @command that a process wrote for the sandbox @id, and sends nothing yet. If
 * @refusal has a code, the job has already failed with it. The caller releases the result. */
struct job *job_new(struct ctl *ctl, const char *id, struct command command,
		    const struct fault *refusal, uid_t uid, pid_t pid);
/* Carries @job out. Returns PENDING, and then its result as often as it is asked: 0 or an errno.
 * If @demand is abandoned before anything has been sent, the job waits for another demand. */
int job_demand(struct job *job, struct demand *demand);
/* NULL is fine. */
void job_release(struct job *job);

/* The .prepare of ctl_component, which runs in each turn of the loop before requests go out. */
void jobs_prepare(void *ctl, nanos now);
/* Lends the line that tells of the last job for the sandbox @id, or gives NULL. */
struct content *jobs_outcome(const struct ctl *ctl, const char *id);
