/* Carries out the commands written to ctl files. A job is one command on its way: it is checked,
 * sent once, and read back into the listing. Once sent, it goes on even without its writer. The
 * functions that have no comment are described at the front, in cache/cache.h. */
#pragma once
#include <sys/queue.h>

#include "cache/lru.h"
#include "ctl/job.h"
#include "fleet/fleet.h"
#include "fs/guests.h"

/* Others may read the fields. It must not move once initialised. */
struct control {
	struct fleet *fleet;
	struct guests *guests;
	LIST_HEAD(, job) active;
	/* For each sandbox, the last outcome. Its .freshness.asked is when a command last ended. */
	struct lru outcomes;
};

/* @fleet and @guests must outlive @control. */
void control_init(struct control *control, struct fleet *fleet, struct guests *guests);
/* Every job must have ended and been released. */
void control_destroy(struct control *control);

struct job *control_submit(struct control *control, const struct job_request *request);
int control_demand(struct job *job, struct demand *demand);
void control_release(struct job *job);
struct content *control_outcome(const struct control *control, const char *id);
/* When a command may last have changed @id, which may be WHOLE_TEAM; or LONG_AGO. */
nanos control_changed(const struct control *control, const char *id);
