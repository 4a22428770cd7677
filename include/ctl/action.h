/* An action is a request that changes a sandbox. No other request of e2bfs does. A command usually
 * takes one action, but may need another when the server lacks a route, or when a resume finds the
 * sandbox running. This module knows their routes, and what their errors mean. */
#pragma once
#include "api/e2b.h"
#include "ctl/command.h"

/* The service's words for a sandbox that has been paused too often. */
#define ACTION_PAUSE_LIMITED "reached its pause rate limit"

/* Some actions do harm to a sandbox that is not as expected, and the API has no way to make them
 * conditional. Each attempt at one goes out straight after a detail that meets its condition. */
enum condition {
	CONDITION_NONE,
	CONDITION_PAUSED,
	CONDITION_EXPIRES_SOONER, /* it is running, and would expire before the command's time */
};

struct action {
	const struct route *route;
	const char *prefix, *suffix; /* of the path, around the sandbox's ID */
	const char *seconds_member;  /* where the body has the command's duration; may be NULL */
	enum condition condition;
	bool extends;		       /* it moves the expiry of a running sandbox */
	bool stops;		       /* it pauses or deletes the sandbox */
	const struct action *fallback; /* for a server without the route; may be NULL */
};

/* Lends the action that @command begins with. */
const struct action *action_for(const struct command *command);
/* Lends the action that lets a running sandbox live for @seconds more. */
const struct action *action_to_extend(unsigned seconds);

/* As e2b_send(), for carrying out @command on the sandbox @id. */
struct request *action_send(const struct action *action, struct e2b *api, const char *id,
			    const struct command *command, struct handler handler, nanos now);

/* Whether @reply is a success, or an error that only tells of the sandbox's state. The detail then
 * shows whether the command has what it asked for. */
bool action_is_answered(const struct reply *reply);
/* Fills in @fault for any other @reply, and says so if the action may have taken effect. */
void action_explain_failure(const struct reply *reply, struct fault *fault);
/* Rewrites @fault to say that an action may have taken effect. */
void action_mark_uncertain(struct fault *fault);
