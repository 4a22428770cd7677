/* A sandbox's directory, which joins the files made from its row and its live files. */
#pragma once
#include "vfs/node.h"

/* Looks up the sandbox @id in @parent, which is sandboxes/. */
int sandbox_dir_enter(struct tree *tree, const struct node *parent, const char *id,
		      struct demand *demand, struct entry *entry);
