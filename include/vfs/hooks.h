/* Calls a hook of every component that has it, in the order in which the components started. The
 * event loop drives the features through these, and so needs to know none of them. struct component
 * says what each hook is for. */
#pragma once
#include "vfs/node.h"

void hooks_prepare(const struct tree *tree, nanos now);
/* Returns the earliest time at which a component wants to run again. */
nanos hooks_run(const struct tree *tree, nanos now);
void hooks_reload(const struct tree *tree);
/* Returns the first answer that is not 0, or else 0. */
int hooks_check_access(const struct tree *tree, struct fault *fault);
/* Whether any component is busy. */
bool hooks_is_busy(const struct tree *tree);
