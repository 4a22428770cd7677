/* Reads the files whose size is unknown until they have been fetched whole: those in /proc and
 * /sys, and all that an old envd describes. A reader keeps the version that it got first. The
 * functions are as those of reader.h. */
#pragma once
#include "fs/file.h"
#include "fs/items.h"

int unsized_stat(struct guest_reader *reader, struct items *items, const char *path,
		 bool about_to_read, struct demand *demand);
int unsized_read(struct guest_reader *reader, struct items *items, const char *path,
		 uint64_t offset, size_t size, struct demand *demand, struct buffer *out);
