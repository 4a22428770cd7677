#include "fs/ranges.h"

#include <string.h>

#define LARGEST_RANGE ((size_t)4 << 20)
#define LARGEST_WINDOW ((size_t)56 << 20)
#define RANGES_PER_WINDOW 4 /* or more, once they are of the largest size */
/* A first read of this size is from a program such as cat, and not from head or file. */
#define BULK_READ ((size_t)128 << 10)
#define FIRST_BULK_WINDOW ((size_t)1 << 20)
/* The window grows by this factor in each round trip. */
#define GROWTH 8

struct want ranges_want(const struct guest_reader *reader, const char *path, uint64_t offset,
			size_t size)
{
	return (struct want){ { ENVD_READ_RANGE, path, offset, size },
			      reader->version,
			      reader->oldest };
}

/* On a slow link, a wide window would only make all of its requests time out together. */
static void adapt_window(struct guest_reader *reader, const struct items *items,
			 const struct item *passed)
{
	nanos took = passed->freshness.fetched - passed->freshness.asked;
	size_t size = passed->want.query.size;

	if (took < items->envd->timeout / GROWTH / 2)
		reader->window = MIN(reader->window + (GROWTH - 1) * size, LARGEST_WINDOW);
	else
		reader->window -= MIN(reader->window, size / 2);
}

static void pass_first_range(struct guest_reader *reader, struct items *items, const char *path)
{
	struct want want = ranges_want(reader, path, reader->start, reader->ranges[0]);
	struct item *item = items_find(items, &want);

	if (item && item->result.content && reader->reached >= reader->start + reader->ranges[0]) {
		adapt_window(reader, items, item);
		/* The kernel has these bytes now, and they would push out those that lie ahead. */
		if (reader->start)
			item_drop(item);
	}
	reader->start += reader->ranges[0];
	memmove(reader->ranges, reader->ranges + 1, --reader->planned * sizeof(*reader->ranges));
}

void ranges_plan(struct guest_reader *reader, struct items *items, const char *path,
		 uint64_t offset, uint64_t end, nanos now)
{
	while (reader->planned && reader->start + reader->ranges[0] <= offset)
		pass_first_range(reader, items, path);
	if (offset < reader->start || (!reader->planned && offset > reader->start)) {
		reader->start = offset;
		reader->planned = 0;
		reader->window = 0;
	}
	if (!offset && !reader->planned && end >= BULK_READ)
		reader->window = FIRST_BULK_WINDOW;
	uint64_t next = reader->start, horizon = MIN(end + reader->window, reader->size);
	size_t size = SMALLEST_RANGE;

	while (size < LARGEST_RANGE && 2 * size <= reader->window / RANGES_PER_WINDOW)
		size *= 2;
	for (unsigned i = 0; i < reader->planned; i++)
		next += reader->ranges[i];
	for (; reader->planned < GUEST_MOST_RANGES; next += size) {
		struct want want = ranges_want(reader, path, next, size);

		if (next >= end && (next >= horizon || !items_prefetch(items, &want, now)))
			break;
		reader->ranges[reader->planned++] = (uint32_t)size;
	}
}
