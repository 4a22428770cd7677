/* A glob over live files asks for them one at a time: bash backwards, other shells and then grep
 * forwards. This notices a reader going through a directory's sandboxes, and fetches ahead of it.
 */
#pragma once
#include "vfs/node.h"

/* The caller frees the result with readahead_free(). */
struct readahead *readahead_new(void);
void readahead_free(struct readahead *readahead);

/* Call it when a directory of sandboxes is opened. A reader goes by the names that it was given. */
void readahead_note_listed(struct readahead *readahead, const struct group *group);
/* Call it each time that @demand for the live file of @kind is tried. */
void readahead_note_read(struct tree *tree, unsigned kind, const char *id,
			 const struct demand *demand);
