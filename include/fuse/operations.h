/* FUSE's operations in terms of the tree. The session's user data is a struct calls. */
#pragma once
#include <fuse_lowlevel.h>

#include "config/config.h"

struct fuse_lowlevel_ops operations_table(const struct config *config);
