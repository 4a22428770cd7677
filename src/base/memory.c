#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
/* What is held back below the bound, and below a ulimit, for allocations that make no claim. */
#define RESERVE_BELOW_BOUND (128 * MIB)
#define RESERVE_BELOW_ULIMIT (16 * MIB)
/* Measuring takes system calls, so each measurement also covers this much of later claims. */
#define ALLOWANCE (4 * MIB)

static size_t allowance_left;

/* Returns 0 if it cannot be told. */
static size_t resident_bytes(void)
{
	FILE *statm = fopen("/proc/self/statm", "re");
	char line[128];
	size_t pages = 0;

	if (!statm)
		return 0;
	if (fgets(line, sizeof(line), statm)) {
		char *second_field;

		strtoul(line, &second_field, 10);
		pages = strtoul(second_field, NULL, 10);
	}
	fclose(statm);
	return pages * (size_t)sysconf(_SC_PAGESIZE);
}

/* Asking malloc() covers every kind of ulimit, and also counts what it has free in its own heap. */
static bool can_allocate(size_t bytes)
{
	void *volatile block = malloc(bytes); /* volatile, or the compiler would drop the call */
	bool succeeded = block != NULL;

	free(block);
	return succeeded;
}

static bool has_room(size_t bytes)
{
	if (resident_bytes() + bytes + RESERVE_BELOW_BOUND > MEMORY_BOUND)
		return false;
	return can_allocate(bytes + RESERVE_BELOW_ULIMIT);
}

/* glibc keeps freed memory resident, where it would count against the bound for good. */
static void return_freed_memory(void)
{
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}

bool memory_claim(size_t bytes)
{
	if (bytes <= allowance_left) {
		allowance_left -= bytes;
		return true;
	}
	if (bytes > MEMORY_BOUND)
		return false;
	if (!has_room(bytes + ALLOWANCE)) {
		return_freed_memory();
		if (!has_room(bytes + ALLOWANCE))
			return false;
	}
	allowance_left = ALLOWANCE;
	return true;
}
