/* The nodes of whatever in fs/ is not a directory. This is where the kernel's calls on a file
 * arrive, to be passed on to its reader.
 *
 * Each lookup gets a node of its own, and a regular file's has no lease. So a node stands for one
 * open file, and no two readers share a page cache or a size. */
#pragma once
#include "fs/query.h"

/* Lends the path in the sandbox of @node, which is fs/ or below it. */
const char *path_in_sandbox(const struct node *node);
/* As node_entry() for a file in a sandbox, but the owner may always read and enter. */
struct entry entry_of_file(const struct node *node, const struct file_info *info, nanos lease);

/* Completes @op, the lookup of the file that was @found at @path in @remote, which has been
 * entered. If there is nothing at @path, @found has no entry, and the usual answer is ENOENT. */
int file_enter(struct op *op, struct remote *remote, const char *path, const struct found *found);
