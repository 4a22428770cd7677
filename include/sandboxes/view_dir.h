/* The directories that list sandboxes, or groups of them: sandboxes/ and all of by-*. */
#pragma once
#include "vfs/node.h"

/* Completes the lookup of @view's top directory in @root. */
int view_dir_enter(struct tree *tree, const struct node *root, const struct view *view,
		   struct entry *entry);
