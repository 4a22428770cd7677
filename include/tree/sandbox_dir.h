/* A sandbox's directory. */
#pragma once
#include "tree/node.h"

/* Looks up the sandbox @id in @parent, which is sandboxes/. */
int sandbox_dir_enter(struct tree *tree, const struct node *parent, const char *id,
		      struct demand *demand, struct entry *entry);
