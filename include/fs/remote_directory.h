/* Answers the kernel's calls on fs/ and on the directories below it.
 *
 * Unlike a file, a directory has one node that everyone shares, and that stays until the kernel
 * forgets it. So a working directory lasts through a pause, and however many files are looked
 * up. */
#pragma once
#include "vfs/node.h"

/* The state of such a node is a reference to the sandbox's remote. The .data of a row of this type
 * is the component whose state is the struct remotes. */
extern const struct node_type remote_directory_type;
