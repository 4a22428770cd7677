/* fs/, the files inside a sandbox, and the directories in it. Everyone shares a directory's node,
 * and it stays until the kernel forgets it, so a working directory lasts through a pause and
 * however many other files are looked up.
 *
 * Nothing can be written. envd cannot replace a file both atomically and with its mode, and its
 * Remove is recursive. */
#pragma once
#include "vfs/node.h"

extern const struct component fs_component;
