/* Whatever in fs/ is not a directory. Each lookup gets a node of its own. So a link's target never
 * changes, and readers of a growing file do not share a page cache. */
#pragma once
#include "fs/file.h"
#include "vfs/node.h"

/* Completes the lookup of @found, which is at @where. */
int guest_file_enter(struct op *op, struct guest_path where, const struct guest_entry *found);
