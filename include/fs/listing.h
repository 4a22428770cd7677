/* Turns envd's JSON about files into entries that are safe to hand to the kernel. A sandbox can
 * answer anything, so nothing here trusts a name, a type, a number or a link's target. */
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* An offset in such a file, plus the length of any request, still fits an off_t. */
#define LARGEST_FILE ((uint64_t)1 << 62)
#define MOST_ENTRIES 250000
/* envd does not tell where a broken link points. Following this name gives ENOENT all the same. */
#define BROKEN_LINK_TEXT ".e2bfs-broken-link"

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

/* Shared by counting references. Its entries never change. */
struct file_list {
	unsigned refs;
	size_t count, memory;

	struct file_entry *entries; /* sorted by the bytes of their names, which are distinct */
	const void *owner; /* whose share of memory it takes while a directory holds it open */
	bool was_read;	   /* by readdir(); tar -C only opens a directory */
};

/* Both return 0 and a reference that the caller owns; or EFBIG, or EIO if @text is not such a
 * reply. The first leaves out impossible names. The second gives one entry, with an empty name. */
int file_list_of_directory(const struct buffer *text, struct file_list **list);
int file_list_of_stat(const struct buffer *text, struct file_list **list);
struct file_list *file_list_ref(struct file_list *list);
/* NULL is fine. */
void file_list_unref(struct file_list *list);
/* Lends the entry called @name, or gives NULL. */
const struct file_entry *file_list_find(const struct file_list *list, const char *name);

/* Whether two descriptions agree in size and mtime, which is all that envd tells of a version. */
bool file_is_same_version(const struct file_info *left, const struct file_info *right);

/* Prints where the link at @path leads: "../" at most up to the sandbox's root, then plain names.
 * The kernel would resolve the sandbox's own @target, which may be NULL, on this machine. @path is
 * absolute, has only plain names, and is shorter than PATH_MAX. */
void file_link_text(const char *path, const char *target, char text[static PATH_MAX]);
