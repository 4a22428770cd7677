/* A sandbox's ctl file, which is the only file that can be written.
 *
 * The kernel does not tell us when a file is opened, so each lookup gets a node of its own and no
 * lease. That node then stands for one open file, and remembers what was last written to it. */
#pragma once
#include "vfs/node.h"

extern const struct component ctl_component;
