/* Translates FUSE's operations into those of the tree, so that nothing outside this folder needs to
 * know libfuse. */
#pragma once
#include <fuse_lowlevel.h>

/* Returns all handlers. They expect a struct calls as the session's user data. */
struct fuse_lowlevel_ops operations_table(void);
