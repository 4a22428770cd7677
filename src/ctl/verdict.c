#include "ctl/verdict.h"

#include <errno.h>

#include "base/timestamp.h"

/* We know the service's time to within a second, and count in whole seconds. */
#define CLOCK_SLACK 2
#define GONE_ADVICE "look in gone/, or among the paused if it just expired"

static enum detail_state wanted_state(const struct command *command)
{
	if (command->verb == CTL_KILL)
		return DETAIL_GONE;
	if (command->verb == CTL_PAUSE)
		return DETAIL_PAUSED;
	return DETAIL_RUNNING;
}

bool verdict_is_achieved(const struct command *command, const struct evidence *evidence)
{
	time_t wanted_end = evidence->began + command->seconds;

	if (evidence->facts.state != wanted_state(command))
		return false;
	return !command->seconds || evidence->facts.ends.tv_sec + CLOCK_SLACK >= wanted_end;
}

void verdict_describe(struct buffer *out, const struct detail_facts *facts)
{
	static const char *const words[] = {
		[DETAIL_RUNNING] = "runs until ",
		[DETAIL_PAUSED] = "is paused",
		[DETAIL_GONE] = "no longer exists",
		[DETAIL_OTHER] = "is neither running nor paused",
	};

	buffer_format(out, "the sandbox %s", words[facts->state]);
	if (facts->state == DETAIL_RUNNING)
		timestamp_print(out, facts->ends, 0);
}

/* Lends the API's own words for what went wrong, or else @ours. */
static const char *cause_or(const struct evidence *evidence, const char *ours)
{
	return *evidence->said ? evidence->said : ours;
}

/* A conflict says instead that the sandbox is only on its way to being paused. */
static bool extends_paused_sandbox(const struct command *command, const struct evidence *evidence)
{
	return command->verb == CTL_EXTEND && evidence->facts.state == DETAIL_PAUSED &&
	       evidence->status != 409;
}

/* The service refuses to start a run that is too long, but silently shortens an extension. */
static bool exceeds_longest_run(const struct evidence *evidence)
{
	if (evidence->status == 400)
		return true;
	return evidence->extended && evidence->status == 204 &&
	       evidence->facts.state == DETAIL_RUNNING;
}

/* Says why the sandbox, which is as @found describes it, is not as @command asked. */
static void explain_failure(const struct command *command, const struct evidence *evidence,
			    const char *found, struct fault *fault)
{
	/* The API answers an action with 201 or 204, so a 200 may be a sign-in page. */
	bool is_impostor = evidence->status == 200;

	if (evidence->facts.state == DETAIL_GONE)
		fault_set(fault, ENOENT, "%s; " GONE_ADVICE, found);
	else if (is_impostor)
		fault_set(fault, EIO, "something answered for the API, but %s; check the API's URL",
			  found);
	else if (extends_paused_sandbox(command, evidence))
		fault_set(fault, EHOSTDOWN, "%s; write resume DURATION to have it run", found);
	else if (exceeds_longest_run(evidence))
		fault_set(fault, ERANGE,
			  "%s, and %s; ask for less, as only a resume starts a new run",
			  cause_or(evidence, "the plan's longest run is shorter than that"), found);
	else
		fault_set(fault, EBUSY, "%s, and for now %s; try again shortly",
			  cause_or(evidence, "its state is changing"), found);
}

bool verdict_judge(const struct command *command, const struct evidence *evidence,
		   struct fault *fault)
{
	struct buffer found = { 0 };

	/* After a 404 the command did nothing, even if someone else has brought its goal about. */
	if (evidence->status != 404 && verdict_is_achieved(command, evidence))
		return true;
	verdict_describe(&found, &evidence->facts);
	explain_failure(command, evidence, found.data, fault);
	buffer_free(&found);
	return false;
}

void verdict_explain_sparing(const struct detail_facts *facts, struct fault *fault)
{
	struct buffer found = { 0 };

	verdict_describe(&found, facts);
	if (facts->state == DETAIL_GONE)
		fault_set(fault, ENOENT, "%s; " GONE_ADVICE, found.data);
	else if (facts->state == DETAIL_PAUSED)
		fault_set(fault, EBUSY,
			  "the sandbox has been resumed and paused again since it was last read; "
			  "check that it is still unwanted");
	else
		fault_set(fault, EBUSY, "%s; leave out if-paused to delete it all the same",
			  found.data);
	buffer_free(&found);
}
