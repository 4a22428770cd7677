/* The event loop. It waits on the kernel, the network and signals together, and is the only place
 * where the daemon sleeps. There is one thread, no handler blocks, and so there are no locks. */
#pragma once
#include <stdbool.h>

#include "fuse/session.h"

struct loop {
	struct queue *queue;
	struct tree *tree;
	int signals;
};

/* Takes over the signals that stop the daemon, and SIGUSR1. Call it before there are threads.
 * Returns a descriptor for .signals, which the caller closes; or -1. */
int loop_catch_signals(struct fault *fault);

/* Begins the first listing, and runs until its first page shows that the key and server work. */
bool loop_check_access(const struct loop *loop, struct fault *fault);
/* Serves @session until it is unmounted, or a signal says to stop. */
void loop_serve(const struct loop *loop, struct session *session);
/* Runs until no component is busy. No signal cuts that short. */
void loop_finish(const struct loop *loop);
