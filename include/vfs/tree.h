/* The file system as the FUSE layer sees it. This module finds an operation's node, counts the
 * kernel's lookups, and keeps the open directories. It knows neither FUSE nor any feature.
 *
 * A function that takes an op returns 0, an errno, or PENDING. After PENDING it is called again
 * with the same arguments in each turn of the loop. */
#pragma once
#include "vfs/node.h"

/* The first positions of each directory are those of "." and "..". */
#define DOT_ENTRIES 2

/* Starts @components, a list that ends in NULL, in order. @api must outlive the result. */
struct tree *tree_new(struct e2b *api, const struct component *const *components);
/* Also closes the directories that are still open. NULL is fine. */
void tree_free(struct tree *tree);
/* Frees the nodes that have been dead for a while. */
void tree_collect(struct tree *tree, nanos now);

/* Sets the op's .node, which its type's functions and those below need. For a node that has been
 * dropped while its file may still exist, the answer is ESTALE, which makes the kernel look the
 * path up again. */
int tree_resolve(struct op *op);
/* A success keeps the node alive, until tree_forget() has counted it off. */
int tree_lookup(struct op *op);
void tree_forget(struct tree *tree, node_id id, uint64_t lookups);
/* Calls the .close of the node's type, if the node still exists. */
void tree_close(struct tree *tree, node_id id);
bool tree_is_writable(const struct tree *tree, node_id id);

/* Sets the op's .directory, which the caller ends with tree_close_directory(). */
int tree_open_directory(struct op *op);
/* Call it before reading from position 0. It takes the names anew if they have been read, or are
 * too old. */
int tree_rewind(struct op *op);
/* Gives the child at *@position, which starts at 0, and moves that on. Returns false at the
 * end. */
bool tree_next(struct directory *directory, uint64_t *position, struct child *child);
void tree_close_directory(struct directory *directory);
