/* A sandbox's ctl file, which is the only file that can be written.
 *
 * The kernel does not tell us when a file is opened, so each lookup gets a node of its own and no
 * lease. That node then stands for one open file, and remembers what was last written to it. */
#pragma once
#include "vfs/node.h"

#define CTL_NAME "ctl"

/* Completes the lookup of ctl in the sandbox's directory @parent. It never waits: a command is
 * judged by what the API answers, however old the listing is. */
int ctl_enter(struct tree *tree, const struct node *parent, struct entry *entry);
