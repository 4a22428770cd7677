/* A sandbox's fs/ and the directories in it. Readers of one path share its node, so that a working
 * directory lasts through a pause. */
#pragma once
#include "vfs/node.h"

#define GUEST_DIR_NAME "fs"

/* Completes the lookup of fs in the sandbox's directory @parent. It never waits; stat() does. */
int guest_dir_enter(struct tree *tree, const struct node *parent, struct entry *entry);
