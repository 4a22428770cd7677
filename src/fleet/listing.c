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

static void append(struct listing *listing, struct sandbox *sandbox)
{
	listing->sandboxes[listing->count++] = sandbox_ref(sandbox);
}

struct listing *listing_edit(const struct listing *old, const struct edit *edits, size_t count)
{
	struct listing *listing = listing_new(old->count + count, old->version + 1);
	size_t next = 0;

	for (size_t i = 0; i < count; i++) {
		for (size_t stop = listing_position(old, edits[i].id); next < stop; next++)
			append(listing, old->sandboxes[next]);
		if (next < old->count && strcmp(old->sandboxes[next]->id, edits[i].id) == 0)
			next++;
		if (edits[i].sandbox)
			append(listing, edits[i].sandbox);
	}
	for (; next < old->count; next++)
		append(listing, old->sandboxes[next]);
	return listing;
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
