/* Plans the ranges in which a reader's file is fetched. The first is small, so that head and tail
 * fetch little. While the reader goes on in order and replies come quickly, the ranges grow and
 * more of them are asked for ahead. */
#pragma once
#include "fs/file.h"
#include "fs/items.h"

#define SMALLEST_RANGE ((size_t)256 << 10)

/* Makes the planned ranges of @reader cover the bytes from @offset to @end. */
void ranges_plan(struct guest_reader *reader, struct items *items, const char *path,
		 uint64_t offset, uint64_t end, nanos now);
struct want ranges_want(const struct guest_reader *reader, const char *path, uint64_t offset,
			size_t size);
