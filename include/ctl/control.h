/* A sandbox's ctl file, which is the only file that can be written.
 *
 * Each lookup gets a node of its own and no lease. That node then stands for one open file, and
 * remembers what was last written to it. The kernel locks a node while it writes, so a shared one
 * would also make a second writer wait where no signal could free it. */
#pragma once
#include "vfs/node.h"

extern const struct component ctl_component;
