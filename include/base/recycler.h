/* malloc() and free() for the many small blocks of a JSON tree, which are soon freed again. It
 * reuses the same few pages' worth; malloc() would fit each tree into the gaps all over a large
 * fleet's heap, at a cache miss a block. The blocks are ordinary ones, so the two may be mixed. */
#pragma once
#include <stddef.h>

void *recycler_alloc(size_t size);
void recycler_free(void *memory);
