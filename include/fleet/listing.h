/* A listing is the fleet at one instant, sorted by ID. It never changes, so a reader that holds a
 * reference sees one whole version. */
#pragma once
#include <stddef.h>

#include "fleet/sandbox.h"

struct listing {
	unsigned refs;
	uint64_t version; /* one more than that of the listing it was made from; never 0 */
	struct timespec modified;
	size_t count;
	struct sandbox *sandboxes[];
};

/* Puts .sandbox in the place of .id, or with NULL removes that. */
struct edit {
	const char *id;
	struct sandbox *sandbox;
};

/* Each of these two returns a reference that the caller owns. */
struct listing *listing_new_empty(void);
struct listing *listing_ref(struct listing *listing);
/* NULL is fine. */
void listing_unref(struct listing *listing);
/* Replaces the caller's reference in *@slot with one to a new listing, if there are any @edits.
 * They are sorted by ID, and distinct. */
void listing_edit(struct listing **slot, const struct edit *edits, size_t count);
/* These two make one such edit. The second does nothing if @id is not there. */
void listing_put(struct listing **slot, struct sandbox *sandbox);
void listing_remove(struct listing **slot, const char *id);

/* Returns the index at which @id is, or would be. */
size_t listing_position(const struct listing *listing, const char *id);
/* Lends the sandbox @id, or gives NULL. */
struct sandbox *listing_find(const struct listing *listing, const char *id);
