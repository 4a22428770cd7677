/* The kernel refuses writes to a read-only mount itself, until root remounts it read-write. */
#pragma once
#include "mount/libfuse.h"

/* Gives @table operations that answer every write with EROFS. */
void writes_refuse(struct fuse_lowlevel_ops *table);
