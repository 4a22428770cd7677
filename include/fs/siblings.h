/* grep -r, rsync and diff -r read the files of a directory one after another, and each read costs a
 * round trip. This notices such a reader in one sandbox, and fetches ahead of it. */
#pragma once
#include "fs/items.h"

/* All zeroes is no evidence. */
struct siblings {
	unsigned streak; /* grows with each file that follows the one before */
	nanos latest;
};

/* Call it when a reader begins to read the file at @path. */
void siblings_note_read(struct siblings *siblings, struct items *items, const char *path,
			nanos now);
