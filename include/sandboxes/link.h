/* The symbolic links in the views. A sandbox has one node for all of them, however many views it is
 * in, and a member for each depth: links with the same target are names for the same inode. */
#pragma once
#include "vfs/node.h"

/* Completes the lookup of the link to @sandbox in a directory of @view. */
struct entry link_enter(struct tree *tree, const struct view *view, const struct sandbox *sandbox,
			nanos lease);
/* What inode_of_child() needs, beside a sandbox's ID, to number its links in @view. */
uint64_t link_inode_base(const struct view *view);
