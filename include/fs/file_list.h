/* envd describes files in JSON, and a sandbox can make it say anything. This module turns such a
 * reply into entries that are safe to hand to the kernel. It trusts no name, type or number. */
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* An offset in such a file, plus the length of any request, still fits an off_t. */
#define LARGEST_FILE ((uint64_t)1 << 62)
#define MOST_ENTRIES 250000

struct file_info {
	mode_t mode;
	bool bare; /* an old envd has told us neither size, time nor permissions */
	uint64_t size;
	struct timespec modified;
};

struct file_entry {
	char *name;   /* one that a file can have */
	char *target; /* of a link, as the sandbox gave it; NULL if it gave none that is usable */
	struct file_info info;
};

/* The entries of one reply. They never change, and are shared by counting references. */
struct file_list {
	unsigned refs;
	size_t memory;
	size_t count;
	struct file_entry *entries; /* sorted by the bytes of their names, which are distinct */

	/* The open directories that show this list set these two. */
	const void *owner; /* the remote whose share of memory it takes while it is held open */
	bool was_read;	   /* readdir() was called, whereas tar -C only opens a directory */
};

/* These two decode the replies to ListDir and to Stat. They return 0 and a reference that the
 * caller owns, EFBIG if there are too many entries, ENOMEM, or EIO if @text is not such a reply.
 * The first leaves out names that no file can have. The second gives one entry, with an
 * empty name. */
int file_list_of_directory(const struct buffer *text, struct file_list **list);
int file_list_of_stat(const struct buffer *text, struct file_list **list);

struct file_list *file_list_ref(struct file_list *list);
/* Drops a reference, and frees the list with the last. @list may be NULL. */
void file_list_unref(struct file_list *list);
/* Lends the entry called @name, or returns NULL. */
const struct file_entry *file_list_find(const struct file_list *list, const char *name);

/* Whether two descriptions agree in size and mtime, which is all that envd tells of a version. */
bool file_is_same_version(const struct file_info *left, const struct file_info *right);
