/* A shell loop asks one sandbox after another for the same path, and would wait several round trips
 * for each. This module has that path fetched from the sandboxes that the loop will come to next.
 *
 * A sandbox may be contacted only once its detail has come, so these guesses are deferred until
 * then. One that could be woken is never contacted because its neighbours were read. */
#pragma once
#include "fs/remote.h"

/* Call it each time that @op is tried, even if @remote cannot be entered. In @question,
 * ENVD_READ_RANGE stands for a file's first bytes. */
void neighbours_note_question(const struct op *op, struct remote *remote,
			      struct envd_query question);
/* Sends the deferred guesses for @remote that can go now, and drops those that never will. */
void neighbours_run(struct remote *remote, nanos now);
