/* The kernel's requests that may need the network. None blocks: one that has to wait is parked, and
 * tried again whenever something has happened. */
#pragma once
#include <stdbool.h>
#include <sys/queue.h>

#include "fuse/libfuse.h"
#include "vfs/tree.h"

struct call {
	fuse_req_t request;
	/* Replies and returns 0; or returns an errno or PENDING without replying. */
	int (*attempt)(struct tree *tree, const struct call *call, struct demand *demand);
	node_id node;
	struct span payload; /* a name with its NUL, or the bytes of a write */
	struct directory *directory;
	size_t size;
	uint64_t offset;
	bool about_to_read, with_attributes;
};

/* All zeroes but .tree is ready for use. */
struct calls {
	struct tree *tree;
	LIST_HEAD(, parked) parked;
};

/* Answers @call, now or later. It and its payload are copied. */
void calls_serve(struct calls *calls, const struct call *call);
/* Tries the parked calls again. Returns when to do that next, even if nothing happens. */
nanos calls_retry(struct calls *calls, nanos now);
/* Fails all parked calls. */
void calls_abort(struct calls *calls);
