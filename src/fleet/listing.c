#include "fleet/listing.h"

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

static void copy(struct listing *listing, struct sandbox *const *sandboxes, size_t count)
{
	memcpy(&listing->sandboxes[listing->count], sandboxes, count * sizeof(struct sandbox *));
	listing->count += count;
}

/* Counting a reference touches each sandbox, which costs far more than copying the pointers. So if
 * nobody else holds the old listing, the new one takes over its references. */
void listing_edit(struct listing **slot, const struct edit *edits, size_t count)
{
	if (!count)
		return;
	struct listing *old = *slot, *listing = listing_new(old->count + count, old->version + 1);
	VECTOR(struct sandbox *) replaced = { 0 };
	size_t next = 0;

	for (size_t i = 0; old->refs > 1 && i < old->count; i++)
		sandbox_ref(old->sandboxes[i]);
	for (const struct edit *edit = edits; edit < edits + count; edit++) {
		size_t at = listing_position(old, edit->id);

		copy(listing, &old->sandboxes[next], at - next);
		next = at;
		if (at < old->count && strcmp(old->sandboxes[at]->id, edit->id) == 0)
			VECTOR_PUSH(&replaced, old->sandboxes[next++]);
		if (edit->sandbox)
			listing->sandboxes[listing->count++] = sandbox_ref(edit->sandbox);
	}
	copy(listing, &old->sandboxes[next], old->count - next);
	while (replaced.count)
		sandbox_unref(replaced.items[--replaced.count]);
	free(replaced.items);
	if (!--old->refs)
		free(old);
	*slot = listing;
}

struct listing *listing_ref(struct listing *listing)
{
	listing->refs++;
	return listing;
}

void listing_unref(struct listing *listing)
{
	if (!listing || --listing->refs)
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
	size_t at = listing_position(listing, id);

	if (at == listing->count || strcmp(listing->sandboxes[at]->id, id) != 0)
		return NULL;
	return listing->sandboxes[at];
}
