/* Translates FUSE's operations into those of the tree. The session's user data is a struct calls.
 */
#pragma once
#include <fuse_lowlevel.h>

extern const struct fuse_lowlevel_ops operations;
