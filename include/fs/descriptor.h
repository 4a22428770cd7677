/* envd tells no inode numbers, so we make them from the path and a generation. Two kinds of tool
 * depend on them:
 *
 * - cp refuses a file whose number changes, so a path keeps its generation as long as it can.
 * - tail -F opens its file's name now and then, and compares that number with its descriptor's. If
 *   they differ, it drops the descriptor. So a path gets the next generation when it is replaced
 *   while the old version is open, but a follower is not told before it has read the rest.
 *
 * This module keeps the list of each sandbox's open descriptors, and decides that from it. */
#pragma once
#include "fs/reader.h"

/* One open file. It must not move while it is added. */
struct descriptor {
	/* The owner sets these two before it adds the descriptor. */
	struct reader *reader;
	uint64_t generation;

	/* The rest is the module's own. */
	LIST_ENTRY(descriptor) link;
	uint64_t name_hash;
	pid_t thread; /* that made the latest call */
	nanos used;
	bool last_call_was_stat;
};

/* Adds a descriptor that @op has opened under @name. Returns 0, or ENOMEM with the cause in the
 * remote's fault. */
int descriptor_add(struct descriptor *descriptor, const char *name, const struct op *op);
void descriptor_remove(struct descriptor *descriptor);
/* Call these for each attempt of an fstat() and of a read. */
void descriptor_note_stat(struct descriptor *descriptor, const struct op *op);
void descriptor_note_read(struct descriptor *descriptor, const struct op *op);

/* Whether the caller of @op has @name open already. */
bool descriptor_is_held_by_caller(const struct op *op, struct remote *remote, const char *name);

/* The next two serve the lookup @op, in a remote that has been entered. A request that was
 * made at @asked has told what is at @name, and they first bring the open versions of @name up to
 * that time. They return 0, PENDING or an errno. */

/* Sets *@generation for the file at @name, which @info describes. */
int descriptor_choose_generation(struct op *op, struct remote *remote, const char *name,
				 const struct file_info *info, nanos asked, uint64_t *generation);
/* Nothing is at @name, and tail -F would drop its descriptor on hearing that. So if the caller
 * follows the file that has been renamed away, and has yet to read the rest, this lends its
 * descriptor. Otherwise it returns ENOENT. */
int descriptor_find_renamed(struct op *op, struct remote *remote, const char *name, nanos asked,
			    const struct descriptor **renamed);
