#include "ctl/control.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/redact.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "ctl/result.h"
#include "fleet/detail.h"
#include "fleet/routes.h"

/* The kernel counts a lease from when it reads our reply, and rounds it up to a clock tick. */
#define LEASE_MARGIN (50 * MILLISECOND)
/* A long extension must go out within this time of the detail that allowed it. */
#define CHECK_LIFETIME SECOND

/* The most seconds that the refresh route may ask for. */
#define LONGEST_REFRESH 3600U
#define OUTCOMES_LIMIT ((size_t)64 << 20)

/* The service may take 70 s over a command, and hanging up on a pause may lose the sandbox. */
#define COMMAND_ROUTE(name, http_method, status)                                                   \
	{                                                                                          \
		name, redact_nothing, .subject = "sandbox", .method = (http_method),               \
				      .accepted = (status), .limit = 6, .timeout = 80 * SECOND     \
	}

/* The requests that change a sandbox. No other request of e2bfs does. */
static const struct action {
	struct route route;
	const char *suffix;	   /* of the path, after the sandbox's ID */
	const char *seconds_field; /* in the body */
	const char *fixed_body;	   /* where there is no such field */
} actions[CTL_VERB_COUNT] = {
	/* This moves the expiry only if the new one is later. */
	[CTL_EXTEND] = { COMMAND_ROUTE("refresh", "POST", 204), "/refreshes",
			 .seconds_field = "duration" },
	/* The body is optional, but a load balancer may refuse a POST that has no length. */
	[CTL_PAUSE] = { COMMAND_ROUTE("pause", "POST", 204), "/pause", .fixed_body = "{}" },
	/* The newer /connect would extend a running sandbox. Without autoPause in the body, the
	 * sandbox keeps the setting that it has. */
	[CTL_RESUME] = { COMMAND_ROUTE("resume", "POST", 201), "/resume",
			 .seconds_field = "timeout" },
	[CTL_KILL] = { COMMAND_ROUTE("kill", "DELETE", 204), .suffix = "" },
};

/* This moves the expiry even if the new one is sooner. */
static const struct action set_expiry = { COMMAND_ROUTE("timeout", "POST", 204), "/timeout",
					  .seconds_field = "timeout" };

/* It is only kept, and never fetched. */
static const struct resource_type outcome_type;

enum stage {
	STAGE_WAITING,	    /* not started; only a writer that waits can start it */
	STAGE_CHECKING,	    /* reading the detail before a long extension */
	STAGE_SENDING,	    /* the command's own request is queued or in flight */
	STAGE_READING_BACK, /* reading the detail for the result */
	STAGE_ENDED,
};

struct job {
	LIST_ENTRY(job) link; /* while it has a request */
	struct control *control;
	struct command command;
	uid_t uid;
	pid_t pid;
	enum stage stage;
	bool released;
	struct request *request;
	nanos began, queued, answer_at;
	long status; /* of the command's own reply, or 0 */
	struct fault fault;
	char id[];
};

void control_init(struct control *control, struct fleet *fleet)
{
	*control = (struct control){ .fleet = fleet };
	pool_init(&control->outcomes, fleet->cache, OUTCOMES_LIMIT, control);
}

void control_destroy(struct control *control)
{
	pool_destroy(&control->outcomes);
}

/* Logs the state of @job, and keeps that line for readers of ctl. The line begins with @result,
 * which is not a verb, so copying one ctl file to another sends nothing. */
static void report(const struct job *job, const char *result, const char *words)
{
	const struct command *command = &job->command;
	struct resource *outcome = resource_use(&job->control->outcomes, &outcome_type, job->id);
	struct buffer line = { 0 };

	buffer_add_string(&line, result);
	if (job->fault.code != EINVAL)
		buffer_format(&line, " %s", ctl_verb_names[command->verb]);
	if (job->fault.code != EINVAL && command->seconds)
		buffer_format(&line, " %us", command->seconds);
	buffer_format(&line, ": %s", words);
	log_notice("ctl of %s, uid %u, pid %d: %s", job->id, job->uid, job->pid, line.data);
	buffer_add_char(&line, '\n');
	content_replace(&outcome->content, &line);
	resource_weigh(outcome);
}

/* A request for a sandbox's files would undo its pause. */
static bool stops_files(const struct command *command)
{
	return command->verb == CTL_PAUSE || command->verb == CTL_KILL;
}

static struct detail *detail_of(const struct job *job)
{
	return resource_use(&job->control->fleet->details, &detail_type, job->id);
}

static void activate(struct job *job)
{
	LIST_INSERT_HEAD(&job->control->active, job, link);
	detail_of(job)->resource.item.pins++;
	detail_of(job)->stops += stops_files(&job->command);
}

/* What was asked for before the command ended may not show its result. That goes for the whole
 * team's resources too, whose key is "". */
static void deactivate(struct job *job, nanos now)
{
	LIST_REMOVE(job, link);
	detail_of(job)->resource.item.pins--;
	detail_of(job)->stops -= stops_files(&job->command);
	cache_invalidate(job->control->fleet->cache, job->id, now);
	cache_invalidate(job->control->fleet->cache, "", now);
}

/* Ends a job that has sent nothing, with its fault. */
static void refuse(struct job *job)
{
	job->stage = STAGE_ENDED;
	report(job, "refused", job->fault.message);
}

/* Ends a job that was under way, with its fault or else with the sandbox in @condition. */
static void finish(struct job *job, const struct condition *condition, nanos now)
{
	struct buffer words = { 0 };

	if (job->fault.code)
		buffer_add_string(&words, job->fault.message);
	else
		condition_print(&words, condition);
	report(job, job->fault.code ? "failed" : "ok", words.data);
	buffer_free(&words);
	deactivate(job, now);
	job->stage = STAGE_ENDED;
	job->answer_at = condition ? now + CTL_LEASE + LEASE_MARGIN : now;
	if (job->released)
		free(job);
}

static void check_and_finish(struct job *job, const struct condition *condition, nanos now)
{
	result_check(&job->command, e2b_time(job->control->fleet->api, job->began), job->status,
		     condition, &job->fault);
	finish(job, condition, now);
}

static void on_reply(void *context, struct reply *reply, nanos now);
static void on_detail(void *context, struct reply *reply, nanos now);

static void read_detail(struct job *job, enum stage stage, nanos now)
{
	job->stage = stage;
	job->request = request_detail(job->control->fleet->api, job->id,
				      (struct handler){ on_detail, .context = job }, now);
}

/* A long extension needs /timeout, which sets the expiry outright and so could shorten a life. */
static bool is_long_extension(const struct command *command)
{
	return command->verb == CTL_EXTEND && command->seconds > LONGEST_REFRESH;
}

static void send_command(struct job *job, nanos now)
{
	const struct command *command = &job->command;
	const struct action *action =
		is_long_extension(command) ? &set_expiry : &actions[command->verb];
	char *body = action->fixed_body ? xstrdup(action->fixed_body) : NULL;

	if (action->seconds_field)
		body = xformat("{\"%s\":%u}", action->seconds_field, command->seconds);
	job->stage = STAGE_SENDING;
	job->queued = now;
	job->request = e2b_send(job->control->fleet->api, &action->route,
				xformat("/sandboxes/%s%s", job->id, action->suffix), body,
				(struct handler){ on_reply, .context = job }, now);
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct job *job = context;

	job->status = reply->status;
	if (job->command.verb == CTL_KILL && reply->status == 204) {
		fleet_learn(job->control->fleet, job->id,
			    &(struct reply){ .fault.code = ENOENT, .asked = now });
		finish(job, &(struct condition){ .state = CONDITION_GONE }, now);
	} else if (result_needs_detail(reply, &job->fault)) {
		read_detail(job, STAGE_READING_BACK, now);
	} else {
		finish(job, NULL, now);
	}
}

static bool would_lengthen(const struct job *job, const struct condition *condition, nanos now)
{
	struct timespec wanted = e2b_time(job->control->fleet->api, now);

	wanted.tv_sec += job->command.seconds;
	return condition->state == CONDITION_RUNNING &&
	       timestamp_to_micros(condition->ends) < timestamp_to_micros(wanted);
}

static void on_detail(void *context, struct reply *reply, nanos now)
{
	struct job *job = context;
	struct condition condition;

	if (!condition_read(&condition, job->id, reply, &job->fault)) {
		if (job->stage == STAGE_READING_BACK)
			result_mark_unknown(&job->fault);
		finish(job, NULL, now);
		return;
	}
	fleet_learn(job->control->fleet, job->id, reply);
	if (job->stage == STAGE_CHECKING && would_lengthen(job, &condition, now))
		send_command(job, now);
	else
		check_and_finish(job, &condition, now);
}

/* Two extensions at once could both read the old expiry, and the shorter one could arrive last. */
static bool is_being_extended(const struct control *control, const char *id)
{
	const struct job *job;

	LIST_FOREACH (job, &control->active, link)
		if (job->command.verb == CTL_EXTEND && strcmp(job->id, id) == 0)
			return true;
	return false;
}

static void start_if_ready(struct job *job, struct demand *demand)
{
	struct control *control = job->control;
	enum ctl_verb verb = job->command.verb;

	if (verb == CTL_EXTEND && is_being_extended(control, job->id)) {
		/* We poll, because no reply wakes us if the other extension is withdrawn. */
		demand->wake = MIN(demand->wake, demand->now + MOMENT);
		return;
	}
	if (verb == CTL_KILL && fleet_demand(control->fleet, demand) == PENDING)
		return;
	if (verb == CTL_KILL && strcmp(fleet_state(control->fleet, demand->now), "ok") != 0) {
		fault_set(&job->fault, EAGAIN,
			  "the listing is stale, so the choice of this sandbox may rest on old "
			  "data; choose again once status.json says ok");
		refuse(job);
		return;
	}
	report(job, "pending", "waiting for the API");
	activate(job);
	job->began = demand->now;
	if (is_long_extension(&job->command))
		read_detail(job, STAGE_CHECKING, demand->now);
	else
		send_command(job, demand->now);
}

static bool is_queued(const struct job *job)
{
	return job->stage == STAGE_SENDING && !job->request->asked;
}

/* While a long extension waits in the queue, another client may set a later expiry. */
static void check_again_if_late(struct job *job, nanos now)
{
	if (is_long_extension(&job->command) && is_queued(job) &&
	    now - job->queued >= CHECK_LIFETIME) {
		queue_cancel(job->request);
		read_detail(job, STAGE_CHECKING, now);
	}
}

/* A command that has not left yet must not leave after its writer has given up. */
static void withdraw(void *context)
{
	struct job *job = context;

	if (job->stage == STAGE_CHECKING || is_queued(job)) {
		queue_cancel(job->request);
		deactivate(job, clock_now());
		job->stage = STAGE_WAITING;
	}
	if (job->stage == STAGE_WAITING)
		report(job, "withdrawn",
		       "the write ended before anything was sent; write it again");
}

struct job *control_submit(struct control *control, const struct job_request *request)
{
	struct job *job = xzalloc(sizeof(*job) + strlen(request->id) + 1);

	*job = (struct job){ .control = control, .uid = request->uid, .pid = request->pid };
	memcpy(job->id, request->id, strlen(request->id) + 1);
	if (request->may_be_cut)
		fault_set(&job->fault, EINVAL,
			  "the kernel may have cut this write in two; open ctl anew, and end each "
			  "command with a newline");
	else
		command_parse(request->text, job->id, control->fleet->config->ctl, &job->command,
			      &job->fault);
	if (job->fault.code)
		refuse(job);
	return job;
}

int control_demand(struct job *job, struct demand *demand)
{
	demand->abandon = withdraw;
	demand->work = job;
	if (job->stage == STAGE_WAITING)
		start_if_ready(job, demand);
	check_again_if_late(job, demand->now);
	if (job->stage != STAGE_ENDED)
		return PENDING;
	if (demand->now >= job->answer_at)
		return job->fault.code;
	demand->wake = MIN(demand->wake, job->answer_at);
	return PENDING;
}

void control_release(struct job *job)
{
	if (job && job->stage != STAGE_WAITING && job->stage != STAGE_ENDED)
		job->released = true;
	else
		free(job);
}

struct content *control_outcome(const struct control *control, const char *id)
{
	const struct resource *outcome = resource_find(&control->outcomes, &outcome_type, id);

	return outcome ? outcome->content : NULL;
}
