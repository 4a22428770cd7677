/* The nodes that the kernel knows, and what each type of node can do. Only the tree uses this. */
#pragma once
#include <sys/queue.h>

#include "base/map.h"
#include "cache/cache.h"
#include "sandboxes/index.h"
#include "vfs/entry.h"

/* A node may stand for several files, its members, which share its memory and its lookup count.
 * A node ID is the node's serial number followed by these bits. */
#define MEMBER_BITS 5
/* The member of a node that may be dropped while its file still exists. */
#define DROPPABLE_MEMBER ((1U << MEMBER_BITS) - 1)

#define DIRECTORY_MODE (S_IFDIR | 0555)
#define FILE_MODE (S_IFREG | 0444)
#define LINK_MODE (S_IFLNK | 0777)

struct tree;

struct node {
	const struct node_type *type;
	uint64_t serial;
	uint64_t inode; /* the hash of .path */
	uint64_t lookups;
	nanos dead_since; /* 0 while alive */
	union {
		const struct view *view; /* a directory of a view */
		nanos leased_until;	 /* a sandbox's directory: its files' leases */
		void *state;		 /* any other type: its own, freed by .release */
	};
	char path[]; /* "" for the root, else "/sandboxes/ID" and the like */
};

struct directory {
	LIST_ENTRY(directory) link;
	const struct config *config;
	const struct node_type *type;
	node_id node;
	uint64_t inode, parent_inode;
	uint64_t child_inode_base; /* .inode, unless the children are in other directories too */
	enum caching caching;
	bool used;
	nanos pinned_until; /* when the names get too old for a reader who has yet to start */
	struct group group; /* the names, where they come from the listing */
	mode_t child_type;  /* of all of those */
	struct envd_listing *listing; /* the names, where they come from a sandbox */
	bool recalled;		      /* in gone/: it is of a sandbox that we know only by its ID */
};

/* As the functions of tree.h. A type leaves out what does not apply to it. */
struct node_type {
	int (*stat)(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
		    struct demand *demand, struct entry *entry);
	int (*lookup)(struct tree *tree, struct node *node, const char *name, struct demand *demand,
		      struct entry *entry);
	int (*open)(struct tree *tree, struct node *node, struct demand *demand,
		    struct directory *directory);
	/* Sets the name and the type. Positions start at 0, without "." and "..". */
	bool (*next)(const struct directory *directory, uint64_t *position, struct child *child);
	void (*close)(struct directory *directory);
	int (*read)(struct tree *tree, const struct node *node, unsigned member, uint64_t offset,
		    size_t size, struct demand *demand, struct span *span);
	int (*read_link)(struct tree *tree, const struct node *node, unsigned member,
			 struct demand *demand, char target[static PATH_MAX]);
	int (*write)(struct tree *tree, struct node *node, const struct write *write,
		     struct demand *demand);
	bool (*is_alive)(struct tree *tree, const struct node *node);
	void (*release)(struct node *node);
};

struct nodes {
	struct map by_serial, by_path;
	uint64_t serials;
};

/* Each of the last five members is private to the module of its name. */
struct tree {
	const struct config *config;
	struct cache *cache;
	struct timespec mounted;
	struct nodes nodes;
	LIST_HEAD(, directory) open_directories;
	struct collection {
		nanos time;
		uint64_t version;
		size_t nodes, dead;
	} collected; /* as of the last tree_collect() */
	struct indexes *indexes;
	struct readahead *readahead;
	struct field_text *field_text;
	struct guest_nodes *guest_nodes;
	struct guest_readahead *guest_readahead;
};

/* Lends the node that has @id, or gives NULL if it has been dropped. */
struct node *nodes_find(const struct nodes *nodes, node_id id);
/* Lends the shared node for @name in @parent, or gives NULL. */
struct node *nodes_find_child(const struct nodes *nodes, const struct node *parent,
			      const char *name);

/* Both count one lookup. The first returns the shared node for the path, making it if need be; the
 * second always makes one. A new node's union is all zeroes. @parent is NULL for the root. */
struct node *nodes_share(struct nodes *nodes, const struct node_type *type,
			 const struct node *parent, const char *name);
struct node *nodes_add(struct nodes *nodes, const struct node_type *type, const struct node *parent,
		       const char *name);
/* Leaves @node to those who have it, and its path to a successor. */
void nodes_retire(struct nodes *nodes, struct node *node);
void nodes_drop(struct nodes *nodes, struct node *node);
void nodes_destroy(struct nodes *nodes);

uint64_t inode_of_child(uint64_t parent_inode, const char *name);
/* Lends the last part of the path. */
const char *node_name(const struct node *node);
/* Whether that is the ID of a sandbox in the listing: the .is_alive of nodes named after one. */
bool node_names_a_sandbox(struct tree *tree, const struct node *node);
/* An entry for member 0 of @node, empty, with both leases as given. */
struct entry node_entry(const struct node *node, mode_t mode, struct timespec modified,
			nanos lease);
void child_set(struct child *child, const char *name, size_t length, mode_t type);
