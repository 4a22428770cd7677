#include "ctl/job.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "ctl/action.h"
#include "ctl/verdict.h"
#include "fleet/routes.h"

/* The kernel counts a lease from when it reads our reply, and rounds it up to a clock tick. */
#define LEASE_MARGIN (50 * MILLISECOND)
/* A detail that took longer to come is too old to act on, unless the one before was as slow. */
#define LONGEST_CHECK SECOND
/* A detail.json that was read this lately is taken for what the writer of a kill went by. */
#define WRITERS_MEMORY (60 * SECOND)

enum stage {
	STAGE_IDLE,	   /* It has no request, and waits for a writer to start it. */
	STAGE_READING,	   /* It waits for a detail, which decides what comes next. */
	STAGE_ACTING,	   /* Its action is queued or in flight. */
	STAGE_CONFIRMING,  /* Its action's turn has come, but it waits for a new detail. */
	STAGE_TESTING_KEY, /* Its action got a 401, and a detail will tell whether the key works. */
	STAGE_ENDED,
};

#define TO(stage) (1U << (stage))

/* The stages that may follow each stage. Only a job whose writer has left goes back to idle. */
static const unsigned transitions[] = {
	[STAGE_IDLE] = TO(STAGE_READING) | TO(STAGE_ACTING) | TO(STAGE_ENDED),
	[STAGE_READING] = TO(STAGE_ACTING) | TO(STAGE_IDLE) | TO(STAGE_ENDED),
	[STAGE_ACTING] = TO(STAGE_CONFIRMING) | TO(STAGE_READING) | TO(STAGE_TESTING_KEY) |
			 TO(STAGE_IDLE) | TO(STAGE_ENDED),
	[STAGE_CONFIRMING] = TO(STAGE_ACTING) | TO(STAGE_IDLE) | TO(STAGE_ENDED),
	[STAGE_TESTING_KEY] = TO(STAGE_ENDED),
	[STAGE_ENDED] = 0,
};

struct job {
	LIST_ENTRY(job) link;
	struct ctl *ctl;
	struct command command;
	struct writer writer;
	enum stage stage;
	bool is_released; /* its owner has let go, so it frees itself when it ends */
	bool is_stopping; /* it is counted in the .stops of the sandbox's detail */

	const struct action *action; /* the one that is due or under way, or NULL */
	struct request *action_request, *detail_request; /* either may be NULL */
	nanos confirmed_at; /* when a detail came that was new enough to act on */
	nanos round_trip;   /* of the last detail */
	unsigned rotations; /* of the key, when the job began */
	struct evidence evidence;
	/* When the sandbox's latest run began, in microseconds, as of the last time that it was
	 * seen paused; or 0. A resume moves that time, and a pause does not. */
	int64_t paused_run;

	struct fault fault;
	nanos answer_at; /* when the writer may have the result; see CTL_LEASE */
	char id[];
};

static bool is_active(enum stage stage)
{
	return stage != STAGE_IDLE && stage != STAGE_ENDED;
}

static struct detail *detail_of(const struct job *job)
{
	return resource_use(&job->ctl->fleet->details, &detail_type, job->id);
}

/* While a job is counted as stopping a sandbox, no request for that sandbox's files is sent, as it
 * could wake it. */
static void begin_stopping(struct job *job)
{
	struct detail *detail = detail_of(job);

	assert(!job->is_stopping);
	job->is_stopping = true;
	detail->resource.item.pins++;
	detail->stops++;
}

static void end_stopping(struct job *job)
{
	struct detail *detail = detail_of(job);

	assert(detail->stops > 0);
	job->is_stopping = false;
	detail->resource.item.pins--;
	detail->stops--;
}

static void deactivate(struct job *job, nanos now)
{
	LIST_REMOVE(job, link);
	queue_cancel(job->action_request);
	queue_cancel(job->detail_request);
	job->action_request = NULL;
	job->detail_request = NULL;
	if (job->is_stopping)
		end_stopping(job);
	/* A reply to a request from before now may not show the job's result. That goes for the
	 * sandbox's own resources, and for those of the whole team, whose key is "". */
	cache_invalidate(job->ctl->fleet->cache, job->id, now);
	cache_invalidate(job->ctl->fleet->cache, "", now);
}

/* Every change of stage goes through here. */
static void enter(struct job *job, enum stage next, nanos now)
{
	assert(transitions[job->stage] & TO(next));
	if (!is_active(job->stage) && is_active(next))
		LIST_INSERT_HEAD(&job->ctl->active, job, link);
	if (is_active(job->stage) && !is_active(next))
		deactivate(job, now);
	job->stage = next;
}

/* Tells readers of ctl how @job stands. The line begins with @result, which is not a verb, so that
 * copying one ctl file to another sends nothing. */
static void report(const struct job *job, const char *result, const char *words)
{
	bool is_command = job->fault.code != EINVAL;
	struct buffer line = { 0 };

	buffer_add_string(&line, result);
	if (is_command) {
		buffer_add_char(&line, ' ');
		command_print(&line, &job->command);
	}
	buffer_format(&line, ": %s", words);
	outcome_record(&job->ctl->outcomes, job->id, job->writer, &line);
}

static void end(struct job *job, const char *result, const char *words, nanos now)
{
	report(job, result, words);
	enter(job, STAGE_ENDED, now);
}

/* Ends @job with its fault. */
static void end_in_failure(struct job *job, nanos now)
{
	end(job, "failed", job->fault.message, now);
}

/* The same for a job that has sent no action. */
static void end_in_refusal(struct job *job, nanos now)
{
	end(job, "refused", job->fault.message, now);
}

/* Ends a job that has no action left to take, by what is now known of the sandbox. */
static void end_by_evidence(struct job *job, nanos now)
{
	struct buffer found = { 0 };

	job->answer_at = now + CTL_LEASE + LEASE_MARGIN;
	if (job->command.if_paused && !job->evidence.status) {
		verdict_explain_sparing(&job->evidence.facts, &job->fault);
		end_in_refusal(job, now);
	} else if (verdict_judge(&job->command, &job->evidence, &job->fault)) {
		verdict_describe(&found, &job->evidence.facts);
		end(job, "ok", found.data, now);
	} else {
		end_in_failure(job, now);
	}
	buffer_free(&found);
}

static void on_detail(void *context, struct reply *reply, nanos now);
static void on_action(void *context, struct reply *reply, nanos now);

static void ask_detail(struct job *job, enum stage stage, nanos now)
{
	const struct handler handler = { .on_reply = on_detail, .context = job };

	assert(!job->detail_request);
	enter(job, stage, now);
	job->detail_request = request_detail(job->ctl->fleet->api, job->id, handler, now);
}

/* The queue asks this before each attempt at an action that has a condition. Whether the action was
 * held by a rate limit or is tried again, it goes out only at the moment when a detail comes. */
static bool is_confirmed(void *context, nanos now)
{
	struct job *job = context;

	if (job->confirmed_at == now)
		return true;
	if (job->stage == STAGE_ACTING) {
		log_debug("ctl of %s: the detail is read again, as the %s request could not follow "
			  "it at once",
			  job->id, job->action->route->name);
		ask_detail(job, STAGE_CONFIRMING, now);
	}
	return false;
}

static void send_action(struct job *job, nanos now)
{
	struct handler handler = { .on_reply = on_action, .context = job };

	assert(job->action && !job->action_request);
	if (job->action->condition != CONDITION_NONE)
		handler.is_ready = is_confirmed;
	if (job->action->stops)
		begin_stopping(job);
	enter(job, STAGE_ACTING, now);
	job->action_request = action_send(job->action, job->ctl->fleet->api, job->id, &job->command,
					  handler, now);
}

/* Some servers word the 404 for a missing route like that for a missing sandbox. Either way the
 * action has done nothing, and the fallback is sent only if a detail meets its condition. */
static bool calls_for_fallback(const struct action *action, const struct reply *reply)
{
	return action->fallback && (reply->fault.code == EOPNOTSUPP || reply->fault.code == ENOENT);
}

static void take_answer(struct job *job, const struct reply *reply, nanos now)
{
	struct evidence *evidence = &job->evidence;

	evidence->status = reply->status;
	evidence->extended = job->action->extends;
	memcpy(evidence->said, reply->said, sizeof(evidence->said));
	job->action = NULL;
	if (job->command.verb == CTL_KILL && reply->status == 204) {
		fleet_note_killed(job->ctl->fleet, job->id, now);
		evidence->facts.state = DETAIL_GONE;
		end_by_evidence(job, now);
		return;
	}
	ask_detail(job, STAGE_READING, now);
}

static void take_action_reply(struct job *job, struct reply *reply, nanos now)
{
	if (reply->limits_one_object)
		throttle_observe(outcome_pause_throttle(&job->ctl->outcomes, job->id),
				 reply->response, now);
	if (calls_for_fallback(job->action, reply)) {
		log_debug("ctl of %s: the %s request got HTTP %ld, so another route may be needed",
			  job->id, job->action->route->name, reply->status);
		job->action = job->action->fallback;
		ask_detail(job, STAGE_READING, now);
	} else if (action_is_answered(reply)) {
		take_answer(job, reply, now);
	} else if (reply->status == 401) {
		job->fault = reply->fault;
		ask_detail(job, STAGE_TESTING_KEY, now);
	} else {
		action_explain_failure(reply, &job->fault);
		end_in_failure(job, now);
	}
}

static bool expires_too_soon(const struct job *job)
{
	return job->command.seconds && job->evidence.facts.state == DETAIL_RUNNING &&
	       !verdict_is_achieved(&job->command, &job->evidence);
}

static bool meets_condition(const struct job *job, enum condition condition)
{
	switch (condition) {
	case CONDITION_NONE:
		return true;
	case CONDITION_PAUSED:
		return job->evidence.facts.state == DETAIL_PAUSED;
	case CONDITION_EXPIRES_SOONER:
		return expires_too_soon(job);
	}
	return false;
}

static bool has_run_again(const struct job *job)
{
	int64_t run = timestamp_to_micros(job->evidence.facts.started);

	return job->paused_run && run != job->paused_run;
}

/* Lends the action that the latest detail calls for, or gives NULL. */
static const struct action *choose_action(const struct job *job)
{
	if (job->command.if_paused && has_run_again(job))
		return NULL;
	if (job->action && meets_condition(job, job->action->condition))
		return job->action;
	/* A resume with a duration has found the sandbox running. */
	if (expires_too_soon(job) && !job->evidence.extended)
		return action_to_extend(job->command.seconds);
	return NULL;
}

static void take_facts(struct job *job, const struct detail_facts *facts, nanos now)
{
	job->evidence.facts = *facts;
	const struct action *next = choose_action(job);

	if (facts->state == DETAIL_PAUSED)
		job->paused_run = timestamp_to_micros(facts->started);
	if (!next) {
		end_by_evidence(job, now);
	} else if (job->stage == STAGE_CONFIRMING && next == job->action) {
		enter(job, STAGE_ACTING, now);
	} else {
		queue_cancel(job->action_request);
		job->action_request = NULL;
		job->action = next;
		send_action(job, now);
	}
}

static bool read_facts(struct job *job, struct reply *reply, struct detail_facts *facts, nanos now)
{
	if (!detail_read(job->ctl->fleet, job->id, reply, facts, &job->fault, now))
		return false;
	if (facts->state != DETAIL_GONE && !facts->ends.tv_sec)
		return fail(&job->fault, EIO,
			    "the API's detail lacks this sandbox's endAt; check the API's URL");
	return true;
}

/* A detail may take as long as the one before it, or on a slow link none would ever count. */
static void time_detail(struct job *job, nanos round_trip, nanos now)
{
	if (round_trip < job->round_trip + LONGEST_CHECK)
		job->confirmed_at = now;
	job->round_trip = round_trip;
}

/* The fault of an action's 401 blames its route. This corrects it if the key was the cause, as the
 * @reply of the detail route or a change of the key file shows. */
static void explain_unauthorized(struct job *job, const struct reply *reply)
{
	const struct e2b *api = job->ctl->fleet->api;
	const struct credentials *credentials = &api->config->credentials;

	if (reply->status == 401)
		reply_blame_key(&job->fault, credentials);
	else if (api->rotations != job->rotations)
		fault_set(&job->fault, EACCES,
			  "the API rejected the key that %s had before; write the command again",
			  credentials->source);
}

static void take_detail_reply(struct job *job, struct reply *reply, nanos now)
{
	struct detail_facts facts;

	if (job->stage == STAGE_TESTING_KEY) {
		explain_unauthorized(job, reply);
		end_in_failure(job, now);
		return;
	}
	if (!read_facts(job, reply, &facts, now)) {
		if (job->evidence.status)
			action_mark_uncertain(&job->fault);
		end_in_failure(job, now);
		return;
	}
	time_detail(job, now - reply->asked, now);
	take_facts(job, &facts, now);
}

/* A job lasts for as long as it has either an owner or a request. */
static void free_if_unused(struct job *job)
{
	if (job->is_released && !is_active(job->stage))
		free(job);
}

static void on_action(void *context, struct reply *reply, nanos now)
{
	struct job *job = context;

	job->action_request = NULL;
	take_action_reply(job, reply, now);
	free_if_unused(job);
}

static void on_detail(void *context, struct reply *reply, nanos now)
{
	struct job *job = context;

	job->detail_request = NULL;
	take_detail_reply(job, reply, now);
	free_if_unused(job);
}

/* Two extensions at once could both read the old expiry, and the shorter one could arrive last. */
static bool has_rival(const struct job *job)
{
	const struct job *other;

	if (!job->command.seconds)
		return false;
	LIST_FOREACH (other, &job->ctl->active, link) {
		if (other->command.seconds && strcmp(other->id, job->id) == 0)
			return true;
	}
	return false;
}

/* A kill cannot be undone, so the choice of its sandbox must not rest on old data. */
static int admit_kill(struct job *job, struct demand *demand)
{
	int answer = fleet_check_current(job->ctl->fleet, job->id, demand);

	if (answer == EAGAIN)
		fault_set(&job->fault, EAGAIN,
			  "the listing is stale, so the choice of this sandbox may rest on old "
			  "data; choose again once status.json says ok");
	return answer;
}

static int admit_pause(struct job *job, nanos now)
{
	const struct throttle *pauses = outcome_pause_throttle(&job->ctl->outcomes, job->id);

	if (!throttle_is_closed(pauses, now))
		return 0;
	fault_set(&job->fault, EDQUOT,
		  "the sandbox has " ACTION_PAUSE_LIMITED "; try again in %.0f s",
		  clock_seconds(pauses->closed_until - now) + 0.5);
	return EDQUOT;
}

/* Returns 0 if @job may start, PENDING, or an errno that it has put into the job's fault. */
static int admit(struct job *job, struct demand *demand)
{
	if (job->command.verb == CTL_KILL)
		return admit_kill(job, demand);
	if (job->command.verb == CTL_PAUSE)
		return admit_pause(job, demand->now);
	if (has_rival(job)) {
		/* We poll, because no reply wakes us if the other extension is withdrawn. */
		demand_wake_by(demand, demand->now + MOMENT);
		return PENDING;
	}
	return 0;
}

/* A script reads detail.json, and then writes a kill. If the sandbox is resumed and paused again in
 * between, only the detail that the script has read can show that. */
static void recall_paused_run(struct job *job, nanos now)
{
	const struct detail *read = resource_find(&job->ctl->fleet->details, &detail_type, job->id);

	if (!read || !freshness_is_fresh(read->resource.freshness, WRITERS_MEMORY, now))
		return;
	if (read->exists && !read->running)
		job->paused_run = timestamp_to_micros(read->started);
}

static void start(struct job *job, nanos now)
{
	if (job->command.if_paused)
		recall_paused_run(job, now);
	report(job, "pending", "waiting for the API");
	job->evidence.began = e2b_time(job->ctl->fleet->api, now).tv_sec;
	job->rotations = job->ctl->fleet->api->rotations;
	job->action = action_for(&job->command);
	if (job->action->condition == CONDITION_NONE)
		send_action(job, now);
	else
		ask_detail(job, STAGE_READING, now);
}

/* Whether an action is on its way or has been answered, so that the job must see its result. */
static bool is_committed(const struct job *job)
{
	if (job->stage == STAGE_TESTING_KEY || job->stage == STAGE_ENDED || job->evidence.status)
		return true;
	return job->action_request && job->action_request->asked;
}

/* A command that has not left yet must not leave after its writer has given up. */
static void withdraw(void *context)
{
	struct job *job = context;

	if (is_committed(job)) {
		if (job->action_request)
			queue_stop_retrying(job->action_request);
		return;
	}
	if (job->stage != STAGE_IDLE)
		enter(job, STAGE_IDLE, clock_now());
	report(job, "withdrawn", "the write ended before anything was sent; write it again");
}

struct job *job_new(struct ctl *ctl, const char *id, struct command command,
		    const struct fault *refusal, struct writer writer)
{
	struct job *job = xzalloc(sizeof(*job) + strlen(id) + 1);

	*job = (struct job){ .ctl = ctl, .command = command, .writer = writer, .fault = *refusal };
	memcpy(job->id, id, strlen(id) + 1);
	if (refusal->code)
		end_in_refusal(job, clock_now());
	return job;
}

int job_demand(struct job *job, struct demand *demand)
{
	assert(!job->is_released);
	demand->abandon = withdraw;
	demand->work = job;
	if (job->stage == STAGE_IDLE) {
		int answer = admit(job, demand);

		if (answer == 0)
			start(job, demand->now);
		else if (answer != PENDING)
			end_in_refusal(job, demand->now);
	}
	if (job->stage != STAGE_ENDED)
		return PENDING;
	if (demand->now < job->answer_at) {
		demand_wake_by(demand, job->answer_at);
		return PENDING;
	}
	return job->fault.code;
}

void job_release(struct job *job)
{
	if (!job)
		return;
	job->is_released = true;
	free_if_unused(job);
}
