/* Decides how a command has ended. The status of its reply is not enough for that: a 404 may mean
 * paused, a 409 may mean done, and a 204 may have been cut short by the plan. So most results rest
 * on the sandbox's detail, read after the reply. */
#pragma once
#include "ctl/command.h"
#include "http/queue.h"

/* What the detail route says of a sandbox. */
struct condition {
	enum {
		CONDITION_RUNNING,
		CONDITION_PAUSED,
		CONDITION_GONE,
		CONDITION_OTHER,
	} state;
	struct timespec ends;
};

/* Reads the detail route's @reply about @id. It fails if that tells nothing. */
bool condition_read(struct condition *condition, const char *id, const struct reply *reply,
		    struct fault *fault);
/* Appends words such as "the sandbox is paused". */
void condition_print(struct buffer *out, const struct condition *condition);

/* Whether the @reply to a command leaves the result to the detail. If not, the command has failed
 * with @fault. */
bool result_needs_detail(const struct reply *reply, struct fault *fault);
/* Turns @fault into that of a command whose effect is unknown. */
void result_mark_unknown(struct fault *fault);
/* Whether @command has succeeded, if its reply had @status and the sandbox is then in @condition.
 * @status is 0 if nothing was sent. @began is when it was given, by the service's clock. */
bool result_check(const struct command *command, struct timespec began, long status,
		  const struct condition *condition, struct fault *fault);
