/* A remote is the file system of one sandbox: whether it may be contacted, and the pool of what has
 * been fetched from it. Each has its own share of memory, so that none can push out another's.
 *
 * Traffic wakes a paused sandbox that has auto-resume on, and only the detail route tells whether
 * it has. So a remote's lane is open only while a detail allows it. Readers need one that is at
 * most ttl old. While the API fails, one of up to max_stale will do for a sandbox that cannot be
 * woken.
 */
#pragma once
#include "base/string_map.h"
#include "fleet/detail.h"
#include "fs/envd.h"
#include "fs/open_memory.h"
#include "vfs/node.h"

struct remote {
	struct remotes *remotes;
	struct envd envd;
	/* It is emptied, which cancels its requests, when the sandbox may no longer be contacted,
	 * begins a new run, or has not been read for a while. */
	struct pool pool;
	struct fault fault; /* of the latest request that failed */
	nanos lifetime;	    /* how long an answer counts as fresh */
	unsigned refs;

	/* Each of these belongs to one of the modules above this one. */
	size_t guesses, guessed_bytes;	     /* query: those in flight */
	unsigned streams;		     /* stream: how many there are */
	VECTOR(struct envd_query) deferred;  /* prefetch: guesses that wait for the detail */
	LIST_HEAD(, descriptor) descriptors; /* descriptor: the latest used come first */
	struct map generations;	    /* descriptor: what is added to a path's inode number */
	VECTOR(node_id) file_nodes; /* file: a ring of the latest nodes */
	size_t oldest_file_node;    /* file: its index in that ring */

	/* The rest is the module's own. */
	LIST_ENTRY(remote) link;
	struct detail *detail;	 /* pinned while the remote is in use, and otherwise NULL */
	nanos judged;		 /* when the detail that gave the next three was fetched */
	struct fault refusal;	 /* why the sandbox may not be contacted; its code is 0 if it may */
	nanos until;		 /* when a wakeable one comes too close to its expiry */
	struct timespec started; /* when the run began that the pool was filled in */
	nanos used;
	nanos lost_time; /* queue_lost_time(), as last seen */
	char id[];
};

/* What the remotes share. It must not move once initialised. */
struct remotes {
	struct fleet *fleet;
	struct string_map by_id;
	struct budget budget;		/* of requests to all sandboxes */
	struct open_memory open_memory; /* the budget of memory for all open files */
	LIST_HEAD(, remote) in_use;
	struct activity activity;
	nanos reported; /* when a fault last went to .activity */
};

void remotes_init(struct remotes *remotes, struct fleet *fleet);
/* Returns a reference, which the caller ends with remote_unref(). */
struct remote *remote_get(struct remotes *remotes, const char *id);
struct remote *remote_ref(struct remote *remote);
void remote_unref(struct remote *remote);
void remote_drop_deferred(struct remote *remote);
/* Every reference must have ended. */
void remotes_destroy(struct remotes *remotes);
/* Opens, closes and empties each remote as its detail demands. Call it both before and after the
 * queue runs. Returns when to call it again. */
nanos remotes_enforce(struct remotes *remotes, nanos now);

/* 0 if the sandbox may be contacted and the pool be used, PENDING, or an errno: EHOSTDOWN if it is
 * paused, EPERM if it could be woken, ESTALE if it has ended. */
int remote_enter(struct remote *remote, struct demand *demand);
/* Whether guesses may be sent to @remote, which is in use. */
bool remote_may_guess(const struct remote *remote);
/* Returns @answer, the result of an operation, and has the cause of a failure logged. */
int remote_report(struct remote *remote, int answer, nanos now);
