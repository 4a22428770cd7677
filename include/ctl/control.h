/* Carries out the commands written to ctl files. A job is one command on its way: it is checked,
 * sent once, and read back into the listing. Once sent, it goes on even without its writer. */
#pragma once
#include <sys/queue.h>

#include "fleet/fleet.h"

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

/* Others may read the fields. It must not move once initialised. */
struct control {
	struct fleet *fleet;
	LIST_HEAD(, job) active;
	struct pool outcomes; /* for each sandbox, the line that tells of its last command */
};

/* @fleet must outlive @control. */
void control_init(struct control *control, struct fleet *fleet);
/* Every job must have ended and been released. */
void control_destroy(struct control *control);

/* Takes what was written to a ctl file, and sends nothing yet. The caller releases the result. */
struct job *control_submit(struct control *control, const struct job_request *request);
/* Carries @job out. Returns PENDING, and then its result as often as it is asked: 0 or an errno.
 * If @demand is abandoned before the command has been sent, it waits for another demand. */
int control_demand(struct job *job, struct demand *demand);
/* A command that has been sent still goes on to its end. NULL is fine. */
void control_release(struct job *job);
/* Lends the line that tells of the last command for the sandbox @id, or gives NULL. */
struct content *control_outcome(const struct control *control, const char *id);
