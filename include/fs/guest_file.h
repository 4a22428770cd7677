/* Whatever in fs/ is not a directory. Each lookup gets a node of its own. So a link's target never
 * changes, and readers of a growing file do not share a page cache. */
#pragma once
#include "vfs/node.h"

/* Completes the lookup of @found, which is at @where in the directory @parent. */
int guest_file_enter(struct tree *tree, const struct node *parent, struct guest_path where,
		     const struct guest_entry *found, struct demand *demand, struct entry *entry);
