/* Serves a sandbox's directory, which has the fields' files and the rows that other features add.
 *
 * Its lease ends at half of ttl, which brings the kernel back in time for an early refresh. The
 * leases of its files last the whole ttl, and one READDIRPLUS renews them all. */
#pragma once
#include "vfs/row.h"

extern const struct node_type sandbox_directory_type;

/* Completes the lookup of a sandbox in sandboxes/. */
int sandbox_directory_enter(struct op *op);

/* These two serve as .is_alive or .child_is_alive, for a sandbox's directory and for all below it.
 * The first holds while the sandbox is in the listing, and the second also while it is in gone/. */
bool is_of_a_listed_sandbox(struct tree *tree, const struct node *node);
bool is_of_a_known_sandbox(struct tree *tree, const struct node *node);
