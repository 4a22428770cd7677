/* The event loop. It waits on the kernel, the network and signals together, and is the only place
 * where the daemon sleeps. There is one thread, no handler blocks, and so there are no locks. */
#pragma once
#include "vfs/node.h"

/* Mounts the tree that @components make, a list that ends in NULL, and serves it until it is
 * unmounted or a signal says to stop. Returns false if it could not mount. */
bool loop_run(struct config *config, const struct component *const *components,
	      struct fault *fault);
