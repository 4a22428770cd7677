/* The status of a reply does not tell whether a command has succeeded: a 404 may mean paused, a 409
 * may mean done, and a 204 may have been cut short by the team's plan. So a command is judged by
 * the sandbox's detail, and the reply only helps to explain a failure. */
#pragma once
#include "ctl/command.h"
#include "fleet/detail.h"

/* What is known of a command's result. */
struct evidence {
	time_t began;		   /* when the command began, by the service's clock */
	struct detail_facts facts; /* what the latest detail said */
	/* The rest describes the reply to the last action. The status is 0 as long as no action can
	 * have changed the sandbox. */
	long status;
	char said[REPLY_SAID_SIZE]; /* the message in that reply, or "" */
	bool extended;		    /* that action was one that moves the expiry */
};

/* Whether the detail shows the sandbox as @command asked. */
bool verdict_is_achieved(const struct command *command, const struct evidence *evidence);
/* Appends what @facts say, such as "the sandbox is paused". */
void verdict_describe(struct buffer *out, const struct detail_facts *facts);
/* Whether @command has succeeded. */
bool verdict_judge(const struct command *command, const struct evidence *evidence,
		   struct fault *fault);
/* Fills in @fault for a kill that spares a sandbox with @facts, as it has not stayed paused. */
void verdict_explain_sparing(const struct detail_facts *facts, struct fault *fault);
