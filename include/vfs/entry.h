/* What the tree tells the mount about a file or a directory. */
#pragma once
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/content.h"

/* Never reused. It names one version of a file: new content under an old name is a new node. */
typedef uint64_t node_id;
#define ROOT_NODE ((node_id)1)

struct entry {
	node_id node;
	uint64_t inode; /* fixed for a path */
	mode_t mode;
	uint64_t size;
	struct timespec modified;
	nanos name_lease, attribute_lease; /* how long each may be kept without asking */
};

struct child {
	char name[NAME_MAX + 1];
	mode_t type;
	uint64_t inode;
};

/* One write, and the process that made it. */
struct write {
	struct span bytes;
	uint64_t offset;
	uid_t uid;
	pid_t pid;
};

/* How the kernel may cache a directory's names. */
enum caching {
	CACHE_NOTHING, /* the names change */
	CACHE_ANEW,    /* they do not, but reading them again renews their leases in one go */
	CACHE_ALL,
};
