#include "ctl/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/reply.h"
#include "base/json.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "fleet/detail.h"
#include "fleet/routes.h"

/* The kernel counts a lease from when it reads our reply, and rounds it up to a clock tick. */
#define LEASE_MARGIN (50 * MILLISECOND)
/* A new expiry is sent only this soon after a detail has shown that the old one is earlier. */
#define DETAIL_LIFETIME SECOND
#define CLOCK_SLACK 2 /* we know the service's time to within a second, and count whole seconds */
#define LONGEST_REFRESH 3600U /* the most seconds that the refresh route takes */
#define DEFAULT_RUN 300U      /* the seconds of a bare resume, as in the SDKs */
#define PAUSE_LIMITED "reached its pause rate limit"

/* The service may take 70 s over a command, and hanging up on a pause may lose the sandbox. */
#define ROUTE(name, http_method, status, at_once)                                                  \
	{                                                                                          \
		name, redact_nothing, .subject = "sandbox", .says_limits_one = PAUSE_LIMITED,      \
				      .method = (http_method), .accepted = (status),               \
				      .limit = (at_once), .timeout = 80 * SECOND                   \
	}

/* The requests that change a sandbox. No other request of e2bfs does. Pausing and resuming take
 * seconds, so many go at once. */
static const struct action {
	struct route route;
	const char *suffix;	   /* of the path, after the sandbox's ID */
	const char *seconds_field; /* in the body, or NULL */
} actions[CTL_VERB_COUNT] = {
	/* The refresh route moves the expiry only if the new one is later. */
	[CTL_EXTEND] = { ROUTE("refresh", "POST", 204, 6), "/refreshes", "duration" },
	[CTL_PAUSE] = { ROUTE("pause", "POST", 204, 32), "/pause", NULL },
	/* The newer /connect would extend a running sandbox even for a bare resume. Without
	 * autoPause in the body, the sandbox keeps the setting that it has. */
	[CTL_RESUME] = { ROUTE("resume", "POST", 201, 32), "/resume", "timeout" },
	[CTL_KILL] = { ROUTE("kill", "DELETE", 204, 6), "", NULL },
};

/* The timeout route sets the expiry even if the new one is sooner, so it needs a fresh detail. */
static const struct action set_expiry = { ROUTE("timeout", "POST", 204, 6), "/timeout", "timeout" };

/* The errors after which the sandbox is certainly as it was. */
static const struct refusal {
	long status;
	const char *words; /* in the body */
	int code;
	const char *remedy;
} refusals[] = {
	{ 400, "Max instance length", ERANGE, "only a pause and a resume start a new run" },
	{ 429, "maximum number", EDQUOT, "pause or kill one that is running" },
	{ 429, "", EDQUOT, "wait until the rate limit lets it through" },
	{ 503, "cannot be paused right now", EBUSY, "it is still running, so try again shortly" },
	{ 503, "sandbox_capacity_unavailable", EBUSY, "it is still paused, so try again later" },
	{ 503, "sandbox_no_compatible_node", EBUSY, "it is still paused, so try again later" },
};

/* What is kept of a sandbox's jobs. Its content is the line that readers of ctl get. */
struct outcome {
	struct resource resource;
	struct throttle pauses; /* the service limits pauses for each sandbox separately */
};

static const struct resource_type outcome_type = { .size = sizeof(struct outcome) };

struct job {
	LIST_ENTRY(job) link;
	struct ctl *ctl;
	struct command command;
	uid_t uid;
	pid_t pid;
	bool ended;
	bool released;		     /* its owner has let go, so it frees itself when it ends */
	struct request *request;     /* NULL until a writer starts the job, and after its end */
	const struct action *action; /* of .request; NULL for a detail */
	bool needs_set_expiry;	     /* the refresh route cannot do this extension */
	bool extended;		     /* a request to move the expiry has been answered */
	nanos began;
	nanos answer_at;	       /* when the writer may have the result; see CTL_LEASE */
	nanos fresh_until, round_trip; /* of the last detail */
	struct detail_facts facts;     /* what that detail said */
	long status; /* of the reply to the last action; 0 while the job has changed nothing */
	char said[REPLY_SAID_SIZE]; /* the message in that reply, or "" */
	struct fault fault;
	char id[];
};

static unsigned seconds_of(const struct command *command)
{
	return command->seconds ? command->seconds : DEFAULT_RUN;
}

static struct outcome *outcome_of(const struct job *job)
{
	return resource_use(&job->ctl->outcomes, &outcome_type, job->id);
}

/* Logs the state of @job, and keeps that line for readers of ctl. The line begins with @result,
 * which is not a verb, so copying one ctl file to another sends nothing. */
static void report(const struct job *job, const char *result, const char *words)
{
	const struct command *command = &job->command;
	struct resource *outcome = &outcome_of(job)->resource;
	struct buffer line = { 0 };

	buffer_add_string(&line, result);
	if (job->fault.code != EINVAL)
		buffer_format(&line, " %s", ctl_verb_names[command->verb]);
	if (job->fault.code != EINVAL && actions[command->verb].seconds_field)
		buffer_format(&line, " %us", seconds_of(command));
	buffer_format(&line, ": %s", words);
	log_notice("ctl of %s, uid %u, pid %d: %s", job->id, job->uid, job->pid, line.data);
	buffer_add_char(&line, '\n');
	content_replace(&outcome->content, &line);
	resource_weigh(outcome);
}

/* Adds @step, which is 1 or -1, to the counts of active jobs in the sandbox's detail. While a pause
 * or a kill is counted there, no request for the sandbox's files is sent, as it could wake it. */
static void count_active(struct job *job, int step)
{
	struct detail *detail = resource_use(&job->ctl->fleet->details, &detail_type, job->id);

	detail->resource.item.pins += (unsigned)step;
	if (job->command.verb == CTL_PAUSE || job->command.verb == CTL_KILL)
		detail->stops += (unsigned)step;
}

/* A reply to a request from before the job's end may not show its result. So this invalidates the
 * sandbox's resources, and those of the whole team, whose key is "". */
static void deactivate(struct job *job, nanos now)
{
	LIST_REMOVE(job, link);
	count_active(job, -1);
	job->request = NULL;
	cache_invalidate(job->ctl->fleet->cache, job->id, now);
	cache_invalidate(job->ctl->fleet->cache, "", now);
}

/* Ends a job that was under way. Without a fault, @words describe its success. */
static void finish(struct job *job, const char *words, nanos now)
{
	report(job, job->fault.code ? "failed" : "ok",
	       job->fault.code ? job->fault.message : words);
	deactivate(job, now);
	job->ended = true;
	if (job->released)
		free(job);
}

/* Rewrites @fault to say that the command's result is unknown. */
static void mark_unknown(struct fault *fault)
{
	struct fault cause = *fault;

	fault_set(fault, cause.code == ETIMEDOUT ? ETIMEDOUT : EIO,
		  "the command may have taken effect, so look before you repeat it: %s",
		  cause.message);
}

/* Whether the last detail shows the sandbox as the command asked. */
static bool is_achieved(const struct job *job)
{
	enum ctl_verb verb = job->command.verb;
	time_t wanted = e2b_time(job->ctl->fleet->api, job->began).tv_sec + job->command.seconds;

	return job->facts.state == (verb == CTL_KILL	? DETAIL_GONE
				    : verb == CTL_PAUSE ? DETAIL_PAUSED
							: DETAIL_RUNNING) &&
	       (!job->command.seconds || job->facts.ends.tv_sec + CLOCK_SLACK >= wanted);
}

/* Says why the sandbox, which is as @found describes it, is not as the command asked. */
static void explain_failure(struct job *job, const char *found)
{
	struct fault *fault = &job->fault;
	long status = job->status;

	if (job->facts.state == DETAIL_GONE)
		fault_set(fault, ENOENT,
			  "%s; look in gone/, or among the paused if it just expired", found);
	else if (status == 200) /* The API answers 201 or 204, so this may be a sign-in page. */
		fault_set(fault, EIO, "something answered for the API, but %s; check the API's URL",
			  found);
	else if (job->command.verb == CTL_EXTEND && job->facts.state == DETAIL_PAUSED &&
		 status != 409)
		fault_set(fault, EHOSTDOWN, "%s; write resume DURATION to have it run", found);
	else if (status == 400 ||
		 (job->extended && status == 204 && job->facts.state == DETAIL_RUNNING))
		fault_set(fault, ERANGE,
			  "%s, and %s; ask for less, as only a resume starts a new run",
			  *job->said ? job->said : "the plan's longest run is shorter than that",
			  found);
	else
		fault_set(fault, EBUSY, "%s, and for now %s; try again shortly",
			  *job->said ? job->said : "its state is changing", found);
}

/* Ends @job by what is now known of the sandbox. */
static void judge(struct job *job, nanos now)
{
	static const char *const words[] = {
		[DETAIL_RUNNING] = "runs until ",
		[DETAIL_PAUSED] = "is paused",
		[DETAIL_GONE] = "no longer exists",
		[DETAIL_OTHER] = "is neither running nor paused",
	};
	struct buffer found = { 0 };

	buffer_format(&found, "the sandbox %s", words[job->facts.state]);
	if (job->facts.state == DETAIL_RUNNING)
		timestamp_print(&found, job->facts.ends, 0);
	/* After a 404 the command did nothing, even if someone else has brought its goal about. */
	if (!is_achieved(job) || job->status == 404)
		explain_failure(job, found.data);
	job->answer_at = now + CTL_LEASE + LEASE_MARGIN;
	finish(job, found.data, now);
	buffer_free(&found);
}

static void on_reply(void *context, struct reply *reply, nanos now);
static void on_detail(void *context, struct reply *reply, nanos now);

static void ask_detail(struct job *job, nanos now)
{
	job->action = NULL;
	job->request = request_detail(job->ctl->fleet->api, job->id,
				      (struct handler){ on_detail, .context = job }, now);
}

static void send_action(struct job *job, const struct action *action, nanos now)
{
	char *body = NULL;

	if (action->seconds_field)
		body = xformat("{\"%s\":%u}", action->seconds_field, seconds_of(&job->command));
	else if (action == &actions[CTL_PAUSE]) /* a load balancer may refuse an empty POST */
		body = xstrdup("{}");
	job->action = action;
	job->request = e2b_send(job->ctl->fleet->api, &action->route,
				xformat("/sandboxes/%s%s", job->id, action->suffix), body,
				(struct handler){ on_reply, .context = job }, now);
}

/* Turns a @reply whose fault ends the job into the job's fault. */
static void explain_reply(struct job *job, const struct reply *reply)
{
	for (const struct refusal *row = refusals; row < refusals + COUNT_OF(refusals); row++) {
		if (reply->status == row->status &&
		    strstr(reply->response->body.data, row->words)) {
			fault_set(&job->fault, row->code, "the API refused (HTTP %ld: %s); %s",
				  row->status, *job->said ? job->said : "no reason given",
				  row->remedy);
			return;
		}
	}
	int code = reply->fault.code;
	bool connected = code != ECONNREFUSED && code != EHOSTUNREACH && code != ENETUNREACH;

	job->fault = reply->fault;
	/* The queue holds a request back for as long as an earlier 429 has asked it to. */
	if (!reply->asked && code != ETIMEDOUT)
		fault_set(&job->fault, EDQUOT,
			  "the team's rate limit is used up (HTTP 429); wait, and try again");
	/* A proxy may send a 408 after it has passed the request on. */
	else if (reply->asked && connected && (reply->status / 100 != 4 || reply->status == 408))
		mark_unknown(&job->fault);
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct job *job = context;
	long status = reply->status;
	bool refreshed = job->action == &actions[CTL_EXTEND];

	job->status = status;
	memcpy(job->said, reply->said, sizeof(job->said));
	if (reply->limits_one_object)
		throttle_observe(&outcome_of(job)->pauses, reply->response, now);

	if (refreshed &&
	    (status == 404 || status == 405 || status == 501 || reply->route_disowned)) {
		/* If the detail says that it runs, then the server lacks the refresh route. */
		job->needs_set_expiry = true;
		job->status = 0;
		ask_detail(job, now);
	} else if (job->command.verb == CTL_KILL && status == 204) {
		fleet_note_killed(job->ctl->fleet, job->id, now);
		job->facts.state = DETAIL_GONE;
		judge(job, now);
	} else if (!reply->fault.code || reply->fault.code == ENOENT || status == 409 ||
		   (status == 400 && strstr(job->said, "cannot be greater than"))) {
		job->extended = refreshed || job->action == &set_expiry;
		ask_detail(job, now);
	} else {
		explain_reply(job, reply);
		finish(job, NULL, now);
	}
}

static bool read_detail(struct job *job, struct reply *reply, nanos now)
{
	if (!detail_read(job->ctl->fleet, job->id, reply, &job->facts, &job->fault, now))
		return false;
	if (job->facts.state != DETAIL_GONE && !job->facts.ends.tv_sec)
		return fail(&job->fault, EIO,
			    "the API's detail lacks this sandbox's endAt; check the API's URL");
	return true;
}

static void on_detail(void *context, struct reply *reply, nanos now)
{
	struct job *job = context;

	if (!read_detail(job, reply, now)) {
		if (job->status)
			mark_unknown(&job->fault);
		finish(job, NULL, now);
		return;
	}
	/* A detail that was slow to come is too old to set an expiry on, so it is asked for again.
	 * That one may take as long as the first, or on a slow link none would ever count. */
	job->fresh_until = reply->asked + DETAIL_LIFETIME + job->round_trip;
	job->round_trip = now - reply->asked;
	if (!job->command.seconds || job->facts.state != DETAIL_RUNNING || job->extended ||
	    is_achieved(job))
		judge(job, now);
	else if (!job->needs_set_expiry)
		send_action(job, &actions[CTL_EXTEND], now);
	else if (now < job->fresh_until)
		send_action(job, &set_expiry, now);
	else
		ask_detail(job, now);
}

/* While a new expiry waits behind a 429 or a suspend, another client may set a later one. So one
 * that has waited too long is taken back, and the detail is read again. */
void jobs_prepare(void *ctl, nanos now)
{
	struct job *job;

	LIST_FOREACH (job, &((struct ctl *)ctl)->active, link) {
		if (job->action == &set_expiry && !job->request->asked && now >= job->fresh_until) {
			queue_cancel(job->request);
			ask_detail(job, now);
		}
	}
}

/* Two extensions at once could both read the old expiry, and the shorter one could arrive last. */
static bool must_wait(const struct job *job)
{
	const struct job *other;

	LIST_FOREACH (other, &job->ctl->active, link)
		if (job->command.seconds && other->command.seconds &&
		    strcmp(other->id, job->id) == 0)
			return true;
	return false;
}

/* Ends a job that has sent nothing, with its fault. */
static void refuse(struct job *job)
{
	job->ended = true;
	report(job, "refused", job->fault.message);
}

static bool may_send(struct job *job, int listing, nanos now)
{
	const struct throttle *pauses = &outcome_of(job)->pauses;

	if (listing == EAGAIN)
		return fail(&job->fault, EAGAIN,
			    "the listing is stale, so the choice of this sandbox may rest on old "
			    "data; choose again once status.json says ok");
	if (job->command.verb == CTL_PAUSE && throttle_is_closed(pauses, now))
		return fail(&job->fault, EDQUOT,
			    "the sandbox has " PAUSE_LIMITED "; try again in %.0f s",
			    clock_seconds(pauses->closed_until - now) + 0.5);
	return true;
}

static void start_if_ready(struct job *job, struct demand *demand)
{
	if (must_wait(job)) {
		/* We poll, because no reply wakes us if the other extension is withdrawn. */
		demand->wake = MIN(demand->wake, demand->now + MOMENT);
		return;
	}
	int listing = 0;

	if (job->command.verb == CTL_KILL)
		listing = fleet_check_current(job->ctl->fleet, job->id, demand);
	if (listing == PENDING)
		return;
	if (!may_send(job, listing, demand->now)) {
		refuse(job);
		return;
	}
	report(job, "pending", "waiting for the API");
	LIST_INSERT_HEAD(&job->ctl->active, job, link);
	count_active(job, 1);
	job->began = demand->now;
	if (job->command.verb == CTL_EXTEND && job->needs_set_expiry)
		ask_detail(job, demand->now);
	else
		send_action(job, &actions[job->command.verb], demand->now);
}

/* A command that has not left yet must not leave after its writer has given up. */
static void withdraw(void *context)
{
	struct job *job = context;

	if (job->request && !job->status && !(job->action && job->request->asked)) {
		queue_cancel(job->request);
		deactivate(job, clock_now());
	}
	if (!job->request && !job->ended)
		report(job, "withdrawn",
		       "the write ended before anything was sent; write it again");
}

struct job *job_new(struct ctl *ctl, const char *id, struct command command,
		    const struct fault *refusal, uid_t uid, pid_t pid)
{
	struct job *job = xzalloc(sizeof(*job) + strlen(id) + 1);

	*job = (struct job){
		.ctl = ctl, .command = command, .uid = uid, .pid = pid, .fault = *refusal
	};
	memcpy(job->id, id, strlen(id) + 1);
	job->needs_set_expiry = command.seconds > LONGEST_REFRESH;
	if (refusal->code)
		refuse(job);
	return job;
}

int job_demand(struct job *job, struct demand *demand)
{
	demand->abandon = withdraw;
	demand->work = job;
	if (!job->request && !job->ended)
		start_if_ready(job, demand);
	if (!job->ended)
		return PENDING;
	if (demand->now >= job->answer_at)
		return job->fault.code;
	demand->wake = MIN(demand->wake, job->answer_at);
	return PENDING;
}

void job_release(struct job *job)
{
	if (job && job->request)
		job->released = true;
	else
		free(job);
}

struct content *jobs_outcome(const struct ctl *ctl, const char *id)
{
	const struct resource *outcome = resource_find(&ctl->outcomes, &outcome_type, id);

	return outcome ? outcome->content : NULL;
}
