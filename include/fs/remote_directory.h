/* Answers the kernel's calls on fs/ and on the directories below it.
 *
 * Unlike a file, a directory has one node that everyone shares, and that stays until the kernel
 * forgets it. So a working directory lasts through a pause, and however many files are looked
 * up. */
#pragma once
#include "vfs/node.h"

/* The state of such a node is a reference to the sandbox's remote. */
extern const struct node_type remote_directory_type;
