/* Gives one reader the bytes of one version of a file. envd opens the path anew for each request,
 * so the file can change between any two of them. Growth in mid-read is taken for an append. Any
 * other change is ESTALE, and never a mix of two files or a short one.
 *
 * The functions are described at the front, in cache/cache.h. */
#pragma once
#include "fs/file.h"
#include "fs/items.h"

struct guest_reader reader_new(const struct guest_entry *found, const char *path, nanos ttl,
			       nanos now);
int reader_stat(struct guest_reader *reader, struct items *items, const char *path,
		bool about_to_read, struct demand *demand);
/* Appends at most @size bytes to @out. */
int reader_read(struct guest_reader *reader, struct items *items, const char *path, uint64_t offset,
		size_t size, struct demand *demand, struct buffer *out);
/* Fetches what a reader of @entry would ask for first. False if there is no room for that now. */
bool reader_prefetch(struct items *items, const char *path, const struct envd_entry *entry,
		     nanos now);
