/* Reads what was written to a ctl file. Anything may be written there by mistake, so only text that
 * is exactly one command passes. */
#pragma once
#include "base/content.h"
#include "base/fault.h"
#include "config/config.h"

#define COMMAND_LONGEST 512 /* in bytes */

struct command {
	enum ctl_verb verb;
	unsigned seconds; /* how long the sandbox is to live at least; 0 if no duration was given */
	bool if_paused;	  /* a kill that spares the sandbox unless it is paused */
};

/* @text was written to the ctl file of the sandbox @id, and @allowed is as config.ctl. A fault is
 * EINVAL or EPERM, and never quotes @text. */
bool command_parse(struct span text, const char *id, unsigned allowed, struct command *command,
		   struct fault *fault);
/* Returns for how long an extend or a resume asks the sandbox to run, with the default
 * filled in. */
unsigned command_run_seconds(const struct command *command);
/* Appends @command as ctl reports it, such as "extend 1800s". */
void command_print(struct buffer *out, const struct command *command);
