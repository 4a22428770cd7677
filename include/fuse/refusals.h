/* Answers every change to the tree with EROFS. The kernel does that itself on a read-only mount.
 * But a mount with ctl is read-write, and root may remount any other. */
#pragma once
#include <fuse_lowlevel.h>

/* Adds the handlers of those operations to @operations. */
void refusals_add_handlers(struct fuse_lowlevel_ops *operations);
