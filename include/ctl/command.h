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
};

/* @text was written to the ctl file of the sandbox @id, and @allowed is as config.ctl. A fault is
 * EINVAL or EPERM, and never quotes @text. */
bool command_parse(struct span text, const char *id, unsigned allowed, struct command *command,
		   struct fault *fault);
