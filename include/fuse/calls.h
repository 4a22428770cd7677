/* A call is a request of the kernel's that may need the network. The daemon has one thread, so no
 * call may block. One that has to wait is parked, and is tried again in each turn of the loop until
 * it has an answer or its caller gives up. */
#pragma once
#include <fuse_lowlevel.h>

#include "vfs/tree.h"

struct call;

/* Tries to answer @call, whose node has been found. It either replies and returns 0, or returns an
 * errno or PENDING without replying. */
typedef int call_attempt(struct call *call);

struct call {
	fuse_req_t request;
	call_attempt *attempt;
	struct op op;
};

/* The calls of one session. It is ready for use once .tree is set. */
struct calls {
	struct tree *tree;
	LIST_HEAD(, parked_call) parked;
	/* The latest call was parked or got many bytes, so its caller will not be back soon. */
	bool caller_is_away;

	/* These two are agreed with the kernel at INIT. */
	bool skips_open;	  /* the kernel opens files without asking */
	bool maps_uncached_files; /* mmap() works on a file that bypasses the page cache */
};

/* Lends the calls of the session that @request belongs to. */
struct calls *calls_of(fuse_req_t request);
/* Answers @request with @attempt, now or later. @op has the node's ID and the arguments, and the
 * rest of it is filled in here. Its name or bytes need only last until this returns. */
void calls_serve(fuse_req_t request, call_attempt *attempt, struct op op);
/* Tries the parked calls again. Returns when to do that next, even if nothing happens. */
nanos calls_retry(struct calls *calls, nanos now);
/* Fails all parked calls. */
void calls_abort(struct calls *calls);
