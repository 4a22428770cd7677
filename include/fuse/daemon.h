/* Puts the daemon in the background. Unlike with daemon(3), the command returns only once the mount
 * works, or with the reason why it does not. */
#pragma once
#include <stdbool.h>

#include "base/fault.h"
#include "config/config.h"

/* Leaves the working directory, and starts the processes that @config asks for. It returns true
 * only in the process that is to mount. A parent waits for daemon_report(), and then either exits
 * with 0 or returns the fault. */
bool daemon_start(const struct config *config, struct fault *fault);
/* Sends @fault, or success for NULL, to the parent if there is one that has had no report yet.
 * Returns false if that parent has stopped waiting. */
bool daemon_report(const struct fault *fault);
