/* The top directory: the views and the files about the whole fleet. It never waits. */
#pragma once
#include "vfs/node.h"

/* Makes the root, which must be the first node. */
void root_add(struct tree *tree);
