#include "base/recycler.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/alloc.h"

#define MOST_KEPT 16384

struct block {
	struct block *next;
};

/* The sizes are those that glibc hands out without waste: a name, a time, a cJSON node. */
static struct bin {
	size_t size, count;
	struct block *blocks;
} bins[] = { { .size = 24 }, { .size = 40 }, { .size = 72 } };

void *recycler_alloc(size_t size)
{
	for (struct bin *bin = bins; bin < bins + COUNT_OF(bins); bin++) {
		struct block *block = bin->blocks;

		if (size > bin->size)
			continue;
		if (!block)
			return xmalloc(bin->size);
		bin->blocks = block->next;
		bin->count--;
		return block;
	}
	return xmalloc(size);
}

void recycler_free(void *memory)
{
	size_t size = malloc_usable_size(memory);

	for (struct bin *bin = bins; bin < bins + COUNT_OF(bins); bin++) {
		if (size == bin->size && bin->count < MOST_KEPT) {
			struct block *block = memory;

			block->next = bin->blocks;
			bin->blocks = block;
			bin->count++;
			return;
		}
	}
	free(memory);
}
