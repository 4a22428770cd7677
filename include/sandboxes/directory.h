/* A sandbox's directory in sandboxes/. It has the fields' files, and other features add rows to it.
 *
 * Its lease ends at half of ttl, which brings the kernel back in time for an early refresh. The
 * leases of its files last the whole ttl, and one READDIRPLUS renews them all. */
#pragma once
#include "vfs/row.h"

extern const struct node_type sandbox_directory_type;

/* Completes the lookup of a sandbox in sandboxes/. */
int sandbox_directory_enter(struct op *op);

/* These two serve as .is_alive and .child_is_alive. The first tells whether a node is named after a
 * sandbox in the listing. The second is for a file in such a directory, which stays alive for as
 * long as the sandbox is in the listing or in gone/. */
bool is_named_after_a_sandbox(struct tree *tree, const struct node *node);
bool is_in_a_known_sandbox(struct tree *tree, const struct node *node);
