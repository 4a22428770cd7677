/* Translates FUSE's operations on open directories into those of the tree, and packs a directory's
 * names into the kernel's replies. */
#pragma once
#include <fuse_lowlevel.h>

/* Adds the handlers that open, read and close a directory to @operations. */
void readdir_add_handlers(struct fuse_lowlevel_ops *operations);
