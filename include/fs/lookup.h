/* Finds out what is at a path in a sandbox with as few requests as it can, because each one leaves
 * a line in that sandbox's log. Paths are absolute, and "" is the root. */
#pragma once
#include "fs/file.h"
#include "fs/items.h"

/* Answers @demand, from the parent's listing if that is fresh. Only a reply to a request that was
 * made at @after or later counts. */
int lookup_entry(struct items *items, const char *path, nanos after, struct demand *demand,
		 struct guest_entry *found);
/* Answers @demand. With 0, *@listing is on loan. */
int lookup_listing(struct items *items, const char *path, struct demand *demand,
		   struct envd_listing **listing);
/* Lends the item with the listing of the directory that @path is in, however old, or gives NULL. */
struct item *lookup_parent(const struct items *items, const char *path);
/* Prefetches what lookup_entry() needs for @path. True once that has come. */
bool lookup_prefetch(struct items *items, const char *path, nanos now);
