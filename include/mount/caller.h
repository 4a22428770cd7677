/* Looks at the process behind a call, since the kernel does not say which signal interrupted it. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

/* Whether @thread has KILL, INT, TERM, HUP or QUIT pending. True as well if we cannot see it: a
 * needless EINTR is better than a process that cannot be killed. */
bool caller_is_told_to_stop(pid_t thread);
