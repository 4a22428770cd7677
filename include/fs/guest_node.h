/* What the nodes in fs/ have in common. Each belongs to one sandbox and one path. A sandbox can
 * make up names without end, and the kernel forgets nodes only when it runs short of memory, so the
 * least recently used are dropped. The kernel then gets ESTALE, and looks the path up again. */
#pragma once
#include "fs/guests.h"
#include "vfs/node.h"

#define GUEST_NODES_LIMIT ((size_t)24 << 20)

/* The state of a node in fs/. */
struct guest_node {
	struct guest_path where;
	union {
		struct guest_reader reader; /* a regular file */
		struct {		    /* a link or a special file */
			mode_t mode;
			struct timespec modified;
			char *target; /* rewritten; freed with the node */
		} fixed;
	};

	/* The rest is the module's own. */
	TAILQ_ENTRY(guest_node) by_use;
	struct guest_nodes *nodes;
	struct node *node;
	uint64_t parent; /* its serial number */
	size_t cost;
	char id[];
};

/* It must not move once initialised. */
struct guest_nodes {
	TAILQ_HEAD(guest_node_queue, guest_node) by_use; /* latest first */
	size_t cost;
};

/* The state of the component. */
struct fs {
	struct guests guests;
	struct guest_nodes nodes;
};

extern const struct component fs_component;

struct guests *guests_of(const struct op *op);
/* Call it each time that @op, for the entry at @where or for its first @bytes, is tried. */
void guest_note_read(const struct op *op, struct guest_path where, bool bytes);

/* Gives @node, a new child of @parent, its state, with a union of all zeroes. That will hold @extra
 * bytes. @parent is a directory in fs/, or the sandbox's own. Other nodes may be dropped. */
struct guest_node *guest_node_attach(struct tree *tree, struct node *node,
				     const struct node *parent, size_t extra);
/* Lends the state of @node, and counts that as a use of it and of the directories above it. */
struct guest_node *guest_node_use(struct tree *tree, const struct node *node);
/* As node_entry(), but the owner may always read and enter. */
struct entry guest_node_entry(const struct node *node, mode_t mode, struct timespec modified,
			      nanos lease);

/* For a node_type. */
bool guest_node_is_alive(struct tree *tree, const struct node *node);
void guest_node_release(struct node *node);
