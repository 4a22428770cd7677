#include "fleet/listing.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/timestamp.h"

static struct listing *listing_new(size_t capacity, uint64_t version)
{
	struct listing *listing = xmalloc(sizeof(*listing) + capacity * sizeof(struct sandbox *));

	*listing = (struct listing){ .refs = 1, .version = version, .modified = timestamp_now() };
	return listing;
}

struct listing *listing_new_empty(void)
{
	return listing_new(0, 1);
}

/* Appends to @listing the sandboxes of @old from the place @first up to @end. */
static void copy(struct listing *listing, const struct listing *old, size_t first, size_t end)
{
	memcpy(&listing->sandboxes[listing->count], &old->sandboxes[first],
	       (end - first) * sizeof(struct sandbox *));
	listing->count += end - first;
}

static bool is_at(const struct listing *listing, size_t place, const char *id)
{
	return place < listing->count && strcmp(listing->sandboxes[place]->id, id) == 0;
}

/* Counting a reference touches each sandbox, which costs far more than copying the pointers. So if
 * nobody else holds the old listing, the new one takes over its references. */
void listing_edit(struct listing **slot, const struct edit *edits, size_t count)
{
	if (!count)
		return;

	struct listing *old = *slot;
	struct listing *listing = listing_new(old->count + count, old->version + 1);
	bool is_shared = old->refs > 1;
	VECTOR(struct sandbox *)
	replaced = { 0 }; /* released last, as an edit may have their IDs */
	size_t next = 0;

	if (is_shared)
		for (size_t i = 0; i < old->count; i++)
			sandbox_ref(old->sandboxes[i]);
	for (const struct edit *edit = edits; edit < edits + count; edit++) {
		size_t place = listing_position(old, edit->id);

		assert(place >= next); /* the edits are sorted and distinct */
		copy(listing, old, next, place);
		next = place;
		if (is_at(old, place, edit->id)) {
			VECTOR_PUSH(&replaced, old->sandboxes[place]);
			next++;
		}
		if (edit->sandbox)
			listing->sandboxes[listing->count++] = sandbox_ref(edit->sandbox);
	}
	copy(listing, old, next, old->count);

	for (size_t i = 0; i < replaced.count; i++)
		sandbox_unref(replaced.items[i]);
	free(replaced.items);
	if (is_shared)
		old->refs--;
	else
		free(old);
	*slot = listing;
}

void listing_put(struct listing **slot, struct sandbox *sandbox)
{
	struct edit edit = { .id = sandbox->id, .sandbox = sandbox };

	listing_edit(slot, &edit, 1);
}

void listing_remove(struct listing **slot, const char *id)
{
	struct edit edit = { .id = id };

	if (listing_find(*slot, id))
		listing_edit(slot, &edit, 1);
}

struct listing *listing_ref(struct listing *listing)
{
	listing->refs++;
	return listing;
}

void listing_unref(struct listing *listing)
{
	if (!listing)
		return;
	listing->refs--;
	if (listing->refs)
		return;
	for (size_t i = 0; i < listing->count; i++)
		sandbox_unref(listing->sandboxes[i]);
	free(listing);
}

size_t listing_position(const struct listing *listing, const char *id)
{
	size_t low = 0, high = listing->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(listing->sandboxes[middle]->id, id) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct sandbox *listing_find(const struct listing *listing, const char *id)
{
	size_t place = listing_position(listing, id);

	return is_at(listing, place, id) ? listing->sandboxes[place] : NULL;
}
