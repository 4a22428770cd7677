#include "ctl/action.h"

#include <errno.h>
#include <string.h>

/* The most seconds that the refresh route takes. */
#define LONGEST_REFRESH 3600U
/* How many actions of one route may be in flight. Pausing and resuming take seconds each. */
#define QUICK_AT_ONCE 6
#define SLOW_AT_ONCE 32

/* The service may take 70 s over a command, and hanging up on a pause may lose the sandbox. */
#define ROUTE(route_name, http_method, status, at_once)                                            \
	{                                                                                          \
		.name = (route_name), .redact = redact_nothing, .subject = "sandbox",              \
		.says_limits_one = ACTION_PAUSE_LIMITED, .method = (http_method),                  \
		.accepted = (status), .limit = (at_once), .timeout = 80 * SECOND,                  \
	}

static const struct route timeout_route = ROUTE("timeout", "POST", 204, QUICK_AT_ONCE);
static const struct route refresh_route = ROUTE("refresh", "POST", 204, QUICK_AT_ONCE);
static const struct route pause_route = ROUTE("pause", "POST", 204, SLOW_AT_ONCE);
static const struct route connect_route = ROUTE("connect", "POST", 201, SLOW_AT_ONCE);
static const struct route resume_route = ROUTE("resume", "POST", 201, SLOW_AT_ONCE);
static const struct route kill_route = ROUTE("kill", "DELETE", 204, QUICK_AT_ONCE);

/* This sets the expiry even if the new one is sooner. */
static const struct action set_expiry_action = {
	.route = &timeout_route,
	.prefix = "/sandboxes/",
	.suffix = "/timeout",
	.seconds_member = "timeout",
	.condition = CONDITION_EXPIRES_SOONER,
	.extends = true,
};

/* This moves the expiry only if the new one is later. */
static const struct action refresh_action = {
	.route = &refresh_route,
	.prefix = "/sandboxes/",
	.suffix = "/refreshes",
	.seconds_member = "duration",
	.extends = true,
	.fallback = &set_expiry_action,
};

static const struct action pause_action = {
	.route = &pause_route,
	.prefix = "/sandboxes/",
	.suffix = "/pause",
	.stops = true,
};

/* Both versions of connect would extend a running sandbox, which a bare resume must not do. */
static const struct action connect_v2_action = {
	.route = &connect_route,
	.prefix = "/v2/sandboxes/",
	.suffix = "/connect",
	.seconds_member = "timeout",
	.condition = CONDITION_PAUSED,
};

static const struct action connect_action = {
	.route = &connect_route,
	.prefix = "/sandboxes/",
	.suffix = "/connect",
	.seconds_member = "timeout",
	.condition = CONDITION_PAUSED,
	.fallback = &connect_v2_action,
};

/* The body has no autoPause, so the sandbox keeps the setting that it has. */
static const struct action resume_action = {
	.route = &resume_route,
	.prefix = "/sandboxes/",
	.suffix = "/resume",
	.seconds_member = "timeout",
	.fallback = &connect_action,
};

static const struct action kill_action = {
	.route = &kill_route,
	.prefix = "/sandboxes/",
	.suffix = "",
	.stops = true,
};

static const struct action kill_paused_action = {
	.route = &kill_route,
	.prefix = "/sandboxes/",
	.suffix = "",
	.condition = CONDITION_PAUSED,
	.stops = true,
};

/* The errors after which the sandbox is certainly as it was. The first that fits counts. */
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

const struct action *action_to_extend(unsigned seconds)
{
	return seconds > LONGEST_REFRESH ? &set_expiry_action : &refresh_action;
}

const struct action *action_for(const struct command *command)
{
	if (command->verb == CTL_EXTEND)
		return action_to_extend(command->seconds);
	if (command->verb == CTL_PAUSE)
		return &pause_action;
	if (command->verb == CTL_RESUME)
		return &resume_action;
	return command->if_paused ? &kill_paused_action : &kill_action;
}

/* Returns JSON that the caller frees, or NULL. */
static char *make_body(const struct action *action, const struct command *command)
{
	if (action->seconds_member)
		return xformat("{\"%s\":%u}", action->seconds_member, command_run_seconds(command));
	/* A load balancer may refuse a POST that has no body. */
	if (strcmp(action->route->method, "POST") == 0)
		return xstrdup("{}");
	return NULL;
}

struct request *action_send(const struct action *action, struct e2b *api, const char *id,
			    const struct command *command, struct handler handler, nanos now)
{
	char *path = xformat("%s%s%s", action->prefix, id, action->suffix);

	return e2b_send(api, action->route, path, make_body(action, command), handler, now);
}

bool action_is_answered(const struct reply *reply)
{
	bool is_too_long = reply->status == 400 && strstr(reply->said, "cannot be greater than");
	bool is_conflict = reply->status == 409;

	return !reply->fault.code || reply->fault.code == ENOENT || is_conflict || is_too_long;
}

static const struct refusal *find_refusal(const struct reply *reply)
{
	for (size_t i = 0; i < COUNT_OF(refusals); i++) {
		const struct refusal *refusal = &refusals[i];

		if (reply->status != refusal->status)
			continue;
		if (strstr(reply->response->body.data, refusal->words))
			return refusal;
	}
	return NULL;
}

static bool may_have_taken_effect(const struct reply *reply)
{
	int code = reply->fault.code;

	if (!reply->asked || code == EOPNOTSUPP)
		return false;
	if (code == ECONNREFUSED || code == EHOSTUNREACH || code == ENETUNREACH)
		return false;
	/* A proxy may send a 408 after it has passed the request on. */
	if (reply->status == 408)
		return true;
	return reply->status / 100 != 4;
}

void action_explain_failure(const struct reply *reply, struct fault *fault)
{
	const struct refusal *refusal = find_refusal(reply);
	/* The queue gives up on a request that an earlier 429 would hold back for too long. */
	bool was_held_back = !reply->asked && reply->fault.code == EIO;

	if (refusal) {
		const char *reason = *reply->said ? reply->said : "no reason given";

		fault_set(fault, refusal->code, "the API refused (HTTP %ld: %s); %s",
			  refusal->status, reason, refusal->remedy);
	} else if (was_held_back) {
		fault_set(fault, EDQUOT,
			  "the team's rate limit is used up (HTTP 429); wait, and try again");
	} else {
		*fault = reply->fault;
		if (may_have_taken_effect(reply))
			action_mark_uncertain(fault);
	}
}

void action_mark_uncertain(struct fault *fault)
{
	struct fault cause = *fault;
	int code = cause.code == ETIMEDOUT ? ETIMEDOUT : EIO;

	fault_set(fault, code,
		  "the command may have taken effect, so look before you repeat it: %s",
		  cause.message);
}
