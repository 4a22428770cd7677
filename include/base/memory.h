/* Keeps the daemon within one bound on memory, whatever servers send. Code that stores what a
 * server sent asks here first, and fails that one request if the answer is no. Enough is held back
 * for the small allocations of alloc.h, which cannot fail. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define MEMORY_BOUND ((size_t)1536 << 20)

/* Whether the daemon may take @bytes more, within MEMORY_BOUND and any ulimit. Nothing is given
 * back, because what the process holds is measured and not counted. So claim memory just before it
 * is written to. */
bool memory_claim(size_t bytes);
