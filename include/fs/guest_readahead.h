/* A glob asks for one path in sandbox after sandbox, and each costs several round trips. Once three
 * neighbours have been asked for the same thing, this fetches it from the next ones. It stays
 * within the directory of sandboxes that was listed last, because each fetch leaves a line in a
 * log. */
#pragma once
#include "vfs/node.h"

/* The caller frees the result with guest_readahead_free(). */
struct guest_readahead *guest_readahead_new(void);
void guest_readahead_free(struct guest_readahead *readahead);

void guest_readahead_note_listed(struct guest_readahead *readahead, const struct group *group);
/* Call it each time that @demand for the entry at @where, or for its first @bytes, is tried. */
void guest_readahead_note(struct tree *tree, struct guest_path where, bool bytes,
			  const struct demand *demand);
