/* Puts what the tree says about a file into the forms that libfuse takes. Every inode number goes
 * to the kernel through here. */
#pragma once
#include <fuse_lowlevel.h>

#include "vfs/node.h"

/* Both describe the .entry of @op. The first is for a stat, and the second for a lookup. */
struct stat attributes_for_stat(const struct op *op);
struct fuse_entry_param attributes_for_lookup(const struct op *op);
/* Describes a name in a directory by its type and inode number alone. */
struct fuse_entry_param attributes_for_listing(const struct child *child);
