/* The kernel's requests that may need the network. None blocks: a call that has to wait is parked,
 * and tried again in each turn of the loop. */
#pragma once
#include <fuse_lowlevel.h>

#include "vfs/tree.h"

struct call {
	fuse_req_t request;
	/* Tries to answer the call, once .op.node is set. It either replies and returns 0, or
	 * returns an errno or PENDING without replying. */
	int (*attempt)(struct call *call);
	struct op op;
	bool with_attributes; /* a READDIRPLUS */
};

/* The calls of one session. It is ready for use once .tree is set. */
struct calls {
	struct tree *tree;
	LIST_HEAD(, parked) parked;
	/* The latest call was parked or got many bytes, so its caller will not be back soon. */
	bool caller_is_away;
	bool maps_uncached_files; /* mmap() works on a file that bypasses the page cache */
};

/* Answers @call, now or later. It is copied, with the name or the bytes in its op. The caller has
 * set the op's ID and arguments, and this sets the rest. */
void calls_serve(struct calls *calls, struct call *call);
/* Tries the parked calls again. Returns when to do that next, even if nothing happens. */
nanos calls_retry(struct calls *calls, nanos now);
/* Fails all parked calls. */
void calls_abort(struct calls *calls);
