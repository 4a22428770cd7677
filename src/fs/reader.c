#include "fs/reader.h"

#include <errno.h>

#include "fs/lookup.h"
#include "fs/ranges.h"
#include "fs/unsized.h"

/* When a file grows, the kernel reads its last page again. */
#define PAGE 4096

static uint64_t version_of(const struct envd_entry *entry)
{
	const int64_t numbers[] = { entry->modified.tv_sec, entry->modified.tv_nsec };

	return hash_append(entry->size, (const char *)numbers, sizeof(numbers));
}

struct guest_reader reader_new(const struct guest_entry *found, const char *path, nanos ttl,
			       nanos now)
{
	const struct envd_entry *entry = found->entry;
	bool unsized = entry->bare || envd_is_kernel_file(path);

	return (struct guest_reader){
		.mode = entry->mode,
		.modified = entry->modified,
		.size = unsized ? 0 : entry->size,
		.unsized = unsized,
		.version = version_of(entry),
		.checked = found->fetched,
		.oldest = now - MAX(ttl, MOMENT),
	};
}

bool reader_prefetch(struct items *items, const char *path, const struct envd_entry *entry,
		     nanos now)
{
	struct guest_entry found = { .entry = entry };
	struct guest_reader reader = reader_new(&found, path, 0, now);
	struct want want = ranges_want(&reader, path, 0, SMALLEST_RANGE);

	return !S_ISREG(entry->mode) || !reader.size || items_prefetch(items, &want, now);
}

static uint64_t last_page(uint64_t size)
{
	return size ? (size - 1) / PAGE * PAGE : 0;
}

/* Lends the part of @range that lies from @offset to @end in the file. */
static struct span part_of(const struct item *range, uint64_t offset, uint64_t end)
{
	struct span span = { "", 0 };

	if (offset >= range->result.offset)
		content_read(range->result.content, offset - range->result.offset, &span);
	span.size = (size_t)MIN(span.size, end - offset);
	return span;
}

static uint64_t hash_ending(const struct item *range, uint64_t size)
{
	struct span ending = part_of(range, last_page(size), size);

	return hash_append(size, ending.data, ending.size);
}

/* A longer file is the same one if it still has the bytes with which it ended. */
static int confirm_append(const struct guest_reader *reader, const struct guest_reader *longer,
			  struct items *items, const char *path, struct demand *demand)
{
	struct want want = ranges_want(longer, path, last_page(reader->size), SMALLEST_RANGE);
	struct item *range;
	int answer = reader->size ? items_demand(items, &want, demand, &range) : 0;

	if (answer || !reader->size)
		return answer;
	return hash_ending(range, reader->size) == reader->ending ? 0 : ESTALE;
}

/* Switches to the version in @found if the reader can go on with it. While @reading, that is
 * possible only before the first byte, or at the end of a file that has been appended to. */
static int adopt_version(struct guest_reader *reader, const struct guest_entry *found,
			 struct items *items, const char *path, bool reading, struct demand *demand)
{
	struct guest_reader next = reader_new(found, path, items->pool->ttl, demand->since);
	bool caught_up = reader->overtaken && next.size == reader->size;
	int answer = 0;

	reader->overtaken = reader->overtaken && !caught_up;
	if (caught_up || next.version == reader->version) {
		reader->version = next.version;
		reader->modified = next.modified;
	} else if (!reading || !reader->begun) {
		*reader = next;
	} else if (next.size <= reader->size) {
		answer = ESTALE;
	} else if (reader->reached >= reader->size) {
		answer = confirm_append(reader, &next, items, path, demand);
		*reader = answer ? *reader : next;
	}
	if (!answer)
		reader->checked = next.checked;
	return answer;
}

/* Looks at the file again once ttl has passed. ESTALE if it is no longer the one being read. */
static int recheck(struct guest_reader *reader, struct items *items, const char *path, bool reading,
		   struct demand *demand)
{
	/* Reading has a whole ttl from its first byte, even if that came from the cache. */
	nanos since = reading ? MAX(reader->checked, reader->begun) : reader->checked;
	struct guest_entry found;

	if (demand->since - since < items->pool->lifetime)
		return 0;
	int answer = lookup_entry(items, path, reader->checked, demand, &found);

	if (!answer)
		answer = S_ISREG(found.entry->mode)
				 ? adopt_version(reader, &found, items, path, reading, demand)
				 : ESTALE;
	return answer == ENOENT ? ESTALE : answer;
}

int reader_stat(struct guest_reader *reader, struct items *items, const char *path,
		bool about_to_read, struct demand *demand)
{
	if (reader->unsized)
		return unsized_stat(reader, items, path, about_to_read, demand);
	int answer = recheck(reader, items, path, about_to_read, demand);

	/* As on a disk, a file that is open outlives its name. */
	return answer == ESTALE ? 0 : answer;
}

/* A reply with an unexpected size is believed only if Stat agrees that the file has changed. */
static int confirm_change(const struct guest_reader *reader, struct items *items,
			  struct item *range, struct demand *demand)
{
	struct guest_entry found;
	int answer = lookup_entry(items, range->path, range->freshness.fetched, demand, &found);

	if (answer || version_of(found.entry) != reader->version)
		return answer;
	item_drop(range);
	fault_set(&items->fault, EIO,
		  "envd sent a file of another size than it says the file has; try again");
	return EIO;
}

/* The first range decides which version is read, as the file may have changed since its Stat. */
static int accept_range(struct guest_reader *reader, struct items *items, struct item *range,
			struct demand *demand)
{
	const struct envd_result *result = &range->result;
	bool shrunk = result->total < reader->size;
	bool grown = result->total > reader->size;

	if (reader->begun && (shrunk || (!grown && result->date != reader->date)))
		return ESTALE;
	bool doubtful = shrunk || (grown && !result->ranged);
	int answer = doubtful ? confirm_change(reader, items, range, demand) : 0;

	if (answer)
		return answer;
	if (!reader->begun) {
		reader->begun = demand->now;
		reader->overtaken = shrunk || grown;
		reader->size = result->total;
		reader->date = result->date;
		reader->oldest = range->freshness.asked;
	}
	reader->checked = MAX(reader->checked, range->freshness.fetched);
	return 0;
}

static int read_ranges(struct guest_reader *reader, struct items *items, const char *path,
		       uint64_t offset, uint64_t end, struct demand *demand, struct buffer *out)
{
	ranges_plan(reader, items, path, offset, end, demand->now);
	uint64_t start = reader->start;

	for (unsigned i = 0; offset < MIN(end, reader->size); i++) {
		struct want want = ranges_want(reader, path, start, reader->ranges[i]);
		struct item *range;
		int answer = items_demand(items, &want, demand, &range);

		if (!answer)
			answer = accept_range(reader, items, range, demand);
		if (answer)
			return answer == ENOENT ? ESTALE : answer;
		start += reader->ranges[i];
		uint64_t stop = MAX(MIN(MIN(end, start), reader->size), offset);
		struct span part = part_of(range, offset, stop);

		buffer_add(out, part.data, part.size);
		offset = stop;
		if (offset >= reader->size)
			reader->ending = hash_ending(range, reader->size);
	}
	reader->reached = offset;
	return 0;
}

int reader_read(struct guest_reader *reader, struct items *items, const char *path, uint64_t offset,
		size_t size, struct demand *demand, struct buffer *out)
{
	int answer = reader->unsized ? 0 : recheck(reader, items, path, true, demand);

	if (answer)
		return answer;
	return reader->unsized
		       ? unsized_read(reader, items, path, offset, size, demand, out)
		       : read_ranges(reader, items, path, offset, offset + size, demand, out);
}
