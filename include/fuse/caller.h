/* Looks at the process behind a call, since the kernel does not say which signal interrupted it. */
#pragma once
#include <sys/types.h>

#include "base/clock.h"

/* How long after its first signal @thread may be kept waiting. That is 0 if KILL, INT, TERM, HUP or
 * QUIT is pending, and FOREVER if none is. If we cannot see the thread, as in an outer PID
 * namespace, it is two seconds: most replies come sooner, and Ctrl-C still works. */
nanos caller_wait_limit(pid_t thread);
