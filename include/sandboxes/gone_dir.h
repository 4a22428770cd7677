/* gone/, and the directory of each sandbox in it: what is left of those that have ended. */
#pragma once
#include "vfs/node.h"

#define GONE_DIR_NAME "gone"

/* Completes the lookup of gone/ in @root. */
int gone_dir_enter(struct tree *tree, const struct node *root, struct entry *entry);
