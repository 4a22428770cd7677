/* What a feature needs to take part in the mount: the nodes that the kernel knows, the operations
 * that a type of node implements, and the component that holds a feature's state.
 *
 * The kernel keeps names and attributes for as long as their leases last. We never tell it to drop
 * them sooner, because such a notification can deadlock the thread that serves it. So a node's
 * bytes never change: new content under an old name is a new node, and the page cache is always
 * right. */
#pragma once
#include <limits.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "cache/cache.h"

/* The number by which the kernel names a file to us. It is never reused. To save memory, one node
 * may stand for several small files, which are its members and share its count of lookups. So an ID
 * is the node's serial number, followed by MEMBER_BITS for the member. */
typedef uint64_t node_id;
#define ROOT_NODE ((node_id)1)
#define MEMBER_BITS 5
#define MEMBER_MASK ((1U << MEMBER_BITS) - 1)
/* This member number marks a node that may be dropped while its file still exists. */
#define DROPPABLE_MEMBER MEMBER_MASK

#define DIRECTORY_MODE (S_IFDIR | 0555)
#define FILE_MODE (S_IFREG | 0444)
#define LINK_MODE (S_IFLNK | 0777)
/* What a file claims as its size if it could not be fetched. As in /sys, tools then read it. */
#define NOMINAL_SIZE 4096
/* No read or write that the kernel sends is larger than this, whatever the machine's page size. A
 * buffer that has to hold one read derives its size from it. */
#define LARGEST_READ ((size_t)1 << 20)

struct row;
struct tree;

/* A file or directory that the kernel has looked up. */
struct node {
	const struct node_type *type;
	uint64_t serial;
	/* The hash of .path. It outlasts the node, as cp refuses a file whose number changes. */
	uint64_t inode;
	uint64_t lookups; /* how many the kernel has yet to forget */
	nanos dead_since; /* when .is_alive was first seen to be false, or else 0 */
	/* The node's type may use one of these. They start as zeroes. */
	union {
		void *state;
		const void *constant;
		nanos time;
	};
	char path[]; /* "" for the root, else "/sandboxes/ID" and the like */
};

/* What the kernel is told about a file or a directory. */
struct entry {
	node_id node;
	uint64_t inode;
	mode_t mode;
	uint64_t size;
	struct timespec modified;
	nanos name_lease, attribute_lease; /* how long each may be kept without asking */
};

/* One name in a directory. */
struct child {
	char name[NAME_MAX + 1];
	mode_t type;
	uint64_t inode;
};

/* How the kernel may cache a directory's names. */
enum caching {
	CACHE_NOTHING, /* its names can change */
	CACHE_ANEW,    /* the names are fixed, but are read again to renew all leases */
	CACHE_ALL,
};

/* An open directory. It holds on to the names that it had when it was opened or rewound. */
struct directory {
	void *state; /* for its type to use; it starts as NULL */
	enum caching caching;
	/* The children's inode numbers derive from this. It starts as the directory's own. */
	uint64_t child_inode_base;

	/* The tree writes the rest. */
	LIST_ENTRY(directory) link;
	const struct tree *tree;
	const struct node_type *type;
	uint64_t inode, parent_inode;
	bool used;	   /* some of the names have been read */
	nanos fresh_until; /* when the names get too old for a reader who has yet to start */
};

/* One operation of the kernel's on one node: its arguments, and then its results. */
struct op {
	struct tree *tree;
	node_id id;
	struct node *node; /* the tree sets these two from .id */
	unsigned member;
	struct demand demand;
	uid_t uid; /* of the calling process */
	pid_t pid;

	const char *name; /* to look up */
	/* The stat() is on behalf of read() or lseek(). It reports a failed fetch, which a plain
	 * stat() hides so that a glob does not skip the file. */
	bool about_to_read;
	/* The stat() is of an open file whose content the cache has dropped. The row's .produce
	 * fetches it again, or answers ESTALE. */
	bool was_dropped;
	bool uncached; /* a read that has its caller's own offset, and is not for the page cache */
	uint64_t offset; /* to read or write at */
	size_t size;	 /* to read */
	/* The bytes to write. As a result: the bytes that were read, or a link's target with a NUL
	 * after it, on loan until the next operation. A read gives fewer than .size only at the end
	 * of the file, and may give more. */
	struct span bytes;
	struct directory *directory;
	struct entry entry; /* the result of a lookup or a stat */
};

/* What one kind of node can do.
 *
 * Each operation returns 0, an errno, or PENDING to be called again when something has happened. A
 * type leaves out what does not apply to it. */
struct node_type {
	mode_t format;	 /* S_IFDIR or S_IFREG, for a type that a row names */
	bool is_foreign; /* it lies on another machine's disk, whose size we do not know */
	/* Completes the lookup of @row, which has this type, in the op's directory. A directory
	 * that always exists, and whose .stat never waits, can leave this out. It then gets a
	 * shared node that has @row as its .constant. */
	int (*enter)(struct op *op, const struct row *row);
	int (*stat)(struct op *op);

	/* While a name is being looked up, a second process that wants it waits in the kernel,
	 * where it cannot even be killed. So a lookup should answer at once, without a lease, and
	 * leave the waiting to the stat that follows. */
	int (*lookup)(struct op *op);
	/* Makes .directory hold the present names. A rewind calls it again. May be NULL. */
	int (*list)(struct op *op);
	/* Sets the name and type of the child at *@position, and moves that on. Returns false at
	 * the end. Positions start at 0, without "." and "..". */
	bool (*next)(const struct directory *directory, uint64_t *position, struct child *child);
	void (*unlist)(struct directory *directory); /* frees its .state, which is not NULL */

	/* Only a mount with files or ctl makes these two calls. A type that has them may change a
	 * node's bytes, so its reads bypass the page cache where the kernel can. */
	int (*open)(struct op *op);
	void (*close)(struct node *node); /* once for each success of .open */
	int (*read)(struct op *op);
	int (*read_link)(struct op *op);
	int (*write)(struct op *op); /* a success has taken all of the bytes */

	/* The kernel never tells us to forget a deleted file, so we free the nodes for which this
	 * has been false for a while. Without it, a node is always alive. */
	bool (*is_alive)(struct tree *tree, const struct node *node);
	/* The same, for the generated files in a directory of this type. */
	bool (*child_is_alive)(struct tree *tree, const struct node *child);
	void (*release)(struct node *node);
};

/* A part of a feature that has state for as long as the mount lasts. main.c lists them all. Each
 * function gets that state, which starts as .size bytes of zeroes, and any of them may be NULL. */
struct component {
	size_t size;
	void (*start)(void *state, struct tree *tree); /* may add rows, and fetches nothing */
	void (*stop)(void *state);		       /* comes after all nodes are gone */
	/* In each turn of the loop, .prepare comes before replies are taken and requests go out,
	 * and .run after that. It returns when to run again if nothing happens. */
	void (*prepare)(void *state, nanos now);
	nanos (*run)(void *state, nanos now);
	/* Reads everything anew, for mounting and for SIGUSR1. */
	void (*reload)(void *state);
	/* Whether the first reload has shown that the mount can work: 0, PENDING, or an errno with
	 * @fault filled in. */
	int (*check_access)(void *state, struct fault *fault);
	bool (*is_busy)(void *state); /* the daemon does not exit while this is true */
	void (*describe)(void *state, cJSON *status, nanos now); /* adds to status.json */
	const struct row *top_rows; /* its names in the top directory; may be NULL */
};

/* A component that has been started. */
struct instance {
	const struct component *component;
	void *state;
};

/* A row, and the type of the directories that have it. */
struct placed_row {
	const struct node_type *parent;
	const struct row *row;
};

/* One pass over all nodes, in search of dead ones. */
struct collection {
	nanos time;
	nanos grace;  /* how long a node must have been dead to be dropped */
	size_t nodes; /* how many were left */
	size_t dead;  /* how many of those were dead */
};

/* All that one mount knows. */
struct tree {
	const struct config *config;
	struct cache cache;
	struct pool printed; /* the last text of each file that a row prints */
	struct timespec mounted;
	nanos longest_lease; /* a component may lower it */
	VECTOR(struct instance) instances;
	VECTOR(struct placed_row) rows;
	struct map by_serial; /* all nodes */
	struct map by_path;   /* the shared nodes, which a lookup of the same path finds again */
	uint64_t serials;     /* how many nodes there have been */
	LIST_HEAD(, directory) open_directories;
	struct collection collected; /* the last pass */
};

/* Lends the state of @component, which has been started. */
void *component_state(const struct tree *tree, const struct component *component);

/* Lends the node that has @id, or gives NULL if it has been dropped. */
struct node *node_find(const struct tree *tree, node_id id);
/* Lends the shared node for @name in @parent, or gives NULL. */
struct node *node_find_child(const struct tree *tree, const struct node *parent, const char *name);
/* Both count one lookup. The first returns the shared node for the path, making it if need be; the
 * second always makes one. @parent is NULL for the root. */
struct node *node_share(struct tree *tree, const struct node_type *type, const struct node *parent,
			const char *name);
struct node *node_add(struct tree *tree, const struct node_type *type, const struct node *parent,
		      const char *name);
/* Stops sharing @node: those who have it keep it, and the next lookup of its path makes another. */
void node_retire(struct tree *tree, struct node *node);
/* Frees @node, however many lookups it has. */
void node_drop(struct tree *tree, struct node *node);

/* Lends the last name of the path. */
const char *node_name(const struct node *node);
/* Copies the name at @depth of the path, or "" if there is none, and returns @name. In
 * "/sandboxes/ID/logs", the ID is at depth 1. */
const char *node_name_at(const struct node *node, unsigned depth, char name[static NAME_MAX + 1]);
/* Returns the inode number that @name has in a directory, whether or not it has a node. */
uint64_t inode_of_child(uint64_t parent_inode, const char *name);
/* Returns an entry for member 0 of @node, empty, with both leases as given. */
struct entry node_entry(const struct node *node, mode_t mode, struct timespec modified,
			nanos lease);
/* Answers the stat() of a directory, with the lease of the op's demand. Returns 0. */
int op_describe_directory(struct op *op, struct timespec modified);
/* Answers the lookup of a directory that is known to exist, which becomes .node. Returns 0. If
 * @answer, that of the op's demand, is not 0, there is no lease. The kernel then asks for the
 * attributes before it goes in, and the waiting happens there. */
int op_enter_directory(struct op *op, const struct node_type *type, struct timespec modified,
		       int answer);
/* Gives @child its @type, and the first @length bytes of @name. */
void child_set(struct child *child, const char *name, size_t length, mode_t type);
