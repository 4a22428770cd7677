/* Finds out whether the process behind a waiting call wants to stop. The kernel tells us that the
 * process has had a signal, but not which, and failing the call for every signal would break
 * programs that use timers. So we look its signals up in /proc. */
#pragma once
#include <sys/types.h>

enum caller_wish {
	CALLER_WAITS,  /* its signals, if any, are harmless */
	CALLER_STOPS,  /* it has a signal such as that of Ctrl-C, or one that kills it */
	CALLER_UNSEEN, /* we cannot tell, as for a process in an outer PID namespace */
};

enum caller_wish caller_wish(pid_t thread);
