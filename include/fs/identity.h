/* A lookup usually shows a file just as its entry describes it. This module has the exceptions:
 *
 * - A link gets a text that stays inside the sandbox.
 * - A file in /proc has no true size until it has been fetched.
 * - A lookup that the kernel repeats after a failed open gets the version of fs/reopen.h.
 * - The inode number depends on what is open, and a log that has been renamed away may still be
 *   shown to its follower. fs/descriptor.h decides both. */
#pragma once
#include "fs/opening.h"

/* What a new node stands for. */
struct identity {
	struct dated_info entry;
	uint64_t generation;   /* what is added to its path's inode number */
	char target[PATH_MAX]; /* a link's text, or the path that a regular file is read from */
};

/* Fills in @identity for the lookup @op, which has @found something other than a directory at
 * @path, or nothing. The remote must have been entered. Returns 0, PENDING or an errno. */
int identity_of_lookup(struct op *op, struct remote *remote, const char *path,
		       const struct found *found, struct identity *identity);
