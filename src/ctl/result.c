#include "ctl/result.h"

#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "fleet/sandbox.h"

/* We know the service's time only to within a second, and count in whole seconds. */
#define CLOCK_SLACK 2

bool condition_read(struct condition *condition, const char *id, const struct reply *reply,
		    struct fault *fault)
{
	const char *told = sandbox_id_in(reply->body);
	const char *state = json_get_string(reply->body, "state");

	*condition = (struct condition){ .state = CONDITION_GONE };
	if (reply->fault.code == ENOENT)
		return true;
	if (reply->fault.code) {
		*fault = reply->fault;
		return false;
	}
	/* An old server sends no state, and knows only running sandboxes. */
	condition->state = !state || strcmp(state, "running") == 0 ? CONDITION_RUNNING
			   : strcmp(state, "paused") == 0	   ? CONDITION_PAUSED
								   : CONDITION_OTHER;
	return (told && strcmp(told, id) == 0 &&
		timestamp_parse(json_get_string(reply->body, "endAt"), &condition->ends)) ||
	       fail(fault, EIO,
		    "the API's detail lacks this sandbox's ID or its endAt; check the API's URL");
}

void condition_print(struct buffer *out, const struct condition *condition)
{
	static const char *const words[] = {
		[CONDITION_RUNNING] = "runs until ",
		[CONDITION_PAUSED] = "is paused",
		[CONDITION_GONE] = "no longer exists",
		[CONDITION_OTHER] = "is neither running nor paused",
	};

	buffer_format(out, "the sandbox %s", words[condition->state]);
	if (condition->state == CONDITION_RUNNING)
		timestamp_print(out, condition->ends, 0);
}

void result_mark_unknown(struct fault *fault)
{
	struct fault cause = *fault;

	fault_set(fault, cause.code == ETIMEDOUT ? ETIMEDOUT : EIO,
		  "the command may have taken effect, so look before you repeat it: %s",
		  cause.message);
}

static bool says(const struct reply *reply, long status, const char *words)
{
	return reply->status == status && strstr(reply->response->body.data, words);
}

bool result_needs_detail(const struct reply *reply, struct fault *fault)
{
	if (!reply->fault.code || reply->fault.code == ENOENT || reply->status == 409 ||
	    says(reply, 400, "cannot be greater than"))
		return true;
	*fault = reply->fault;
	if (says(reply, 429, "maximum number"))
		return fail(
			fault, EDQUOT,
			"the team runs as many sandboxes as its plan allows; pause or kill one");
	/* The queue holds a request back for as long as an earlier 429 has asked it to. */
	if (reply->status == 429 || (!reply->asked && fault->code != ETIMEDOUT))
		return fail(fault, EDQUOT,
			    "the team's rate limit is used up (HTTP 429); wait, and try again");
	/* A proxy may send a 408 after it has passed the request on. */
	bool refused = reply->status / 100 == 4 && reply->status != 408;

	if (reply->asked && !refused)
		result_mark_unknown(fault);
	return false;
}

static bool is_achieved(const struct command *command, struct timespec began,
			const struct condition *condition)
{
	static const unsigned goals[CTL_VERB_COUNT] = {
		[CTL_EXTEND] = CONDITION_RUNNING,
		[CTL_PAUSE] = CONDITION_PAUSED,
		[CTL_RESUME] = CONDITION_RUNNING,
		[CTL_KILL] = CONDITION_GONE,
	};

	return condition->state == goals[command->verb] &&
	       (command->verb != CTL_EXTEND ||
		condition->ends.tv_sec + CLOCK_SLACK >= began.tv_sec + command->seconds);
}

bool result_check(const struct command *command, struct timespec began, long status,
		  const struct condition *condition, struct fault *fault)
{
	bool extends = command->verb == CTL_EXTEND, accepted = status / 100 == 2;
	struct buffer text = { 0 };

	/* After a 404 the command did nothing, even if someone else has brought its goal about. */
	if (is_achieved(command, began, condition) && status != 404)
		return true;
	condition_print(&text, condition);
	if (condition->state == CONDITION_GONE)
		fault_set(fault, ENOENT, "%s; look for it in gone/", text.data);
	else if (status == 200) /* The API answers 201 or 204, so this may be a sign-in page. */
		fault_set(fault, EIO, "something answered for the API, but %s; check the API's URL",
			  text.data);
	else if (extends && condition->state == CONDITION_PAUSED && status != 409)
		fault_set(fault, EHOSTDOWN, "%s; write resume DURATION to have it run", text.data);
	else if (status == 400 || (extends && accepted && condition->state == CONDITION_RUNNING))
		fault_set(fault, ERANGE,
			  "the plan's longest run is shorter than that, and %s; ask for less, as "
			  "only a resume starts a new run",
			  text.data);
	else
		fault_set(fault, EBUSY, "its state is changing, and for now %s; try again shortly",
			  text.data);
	buffer_free(&text);
	return false;
}
