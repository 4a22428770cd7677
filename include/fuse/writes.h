/* The kernel's requests that would change a name or a file's bytes. A write to a ctl file goes to
 * the tree, and all others get EROFS. The kernel refuses them itself on a read-only mount, but a
 * mount with ctl is read-write, and root may remount any other. */
#pragma once
#include "fuse/libfuse.h"

/* Fills in those operations of @table. */
void writes_add(struct fuse_lowlevel_ops *table);
