#include "cache/guest/reader.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "cache/guest/lookup.h"
#include "cache/guest/ranges.h"

/* What a file that could not be fetched claims as its size, so that tools go on to read it. */
#define NOMINAL_SIZE 4096

/* Reading one of these in /proc or /sys changes the sandbox, or does not end. */
static const char *const never_read[] = {
	"free_buffer", "hot_add", "kcore",   "kmsg",	   "kpagecgroup",    "kpagecount",
	"kpageflags",  "mem",	  "pagemap", "trace_pipe", "trace_pipe_raw", "snapshot_raw",
};

static bool is_never_read(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(never_read); i++)
		if (strcmp(strrchr(path, '/') + 1, never_read[i]) == 0)
			return envd_is_kernel_file(path);
	return false;
}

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
	struct guest_reader reader =
		reader_new(&(struct guest_entry){ .entry = entry }, path, 0, now);
	struct want want = ranges_want(&reader, path, 0, SMALLEST_RANGE);

	return !S_ISREG(entry->mode) || !reader.size || items_prefetch(items, &want, now);
}

/* A failure is kept for read(): if stat() failed, a glob would skip the file without a word. */
static int fetch_whole(struct guest_reader *reader, struct items *items, const char *path,
		       struct demand *demand)
{
	struct want want = { { ENVD_READ_WHOLE, .path = path }, .after = LONG_AGO };
	struct item *item;

	if (reader->whole || reader->error)
		return 0;
	int answer = is_never_read(path) ? EPERM : items_demand(items, &want, demand, &item);

	if (answer == PENDING || answer == ENOENT)
		return answer;
	reader->error = answer;
	reader->whole = answer ? NULL : content_ref(item->result.content);
	reader->size = answer ? NOMINAL_SIZE : item->result.total;
	return 0;
}

/* Looks at the file again once ttl has passed. ESTALE if it is no longer the file that is being
 * read. One who is @reading takes up a new version only at the start, or an append at the end. */
static int recheck(struct guest_reader *reader, struct items *items, const char *path, bool reading,
		   struct demand *demand)
{
	struct guest_entry found;

	if (demand->since - reader->checked < MAX(items->pool->ttl, MOMENT))
		return 0;
	int answer = lookup_entry(items, path, reader->checked, demand, &found);

	if (answer || !S_ISREG(found.entry->mode))
		return answer && answer != ENOENT ? answer : ESTALE;
	bool grown = found.entry->size > reader->size;
	/* The first reply may have had a later version than the entry that led to it. */
	bool same = version_of(found.entry) == reader->version ||
		    (reader->overtaken && found.entry->size == reader->size);

	if (!same && (!reading || !reader->begun || (grown && reader->reached >= reader->size)))
		*reader = reader_new(&found, path, items->pool->ttl, demand->now);
	else if (!same && !grown)
		return ESTALE;
	reader->checked = found.fetched;
	return 0;
}

int reader_stat(struct guest_reader *reader, struct items *items, const char *path,
		bool about_to_read, struct demand *demand)
{
	if (!reader->unsized) {
		int answer = recheck(reader, items, path, about_to_read, demand);

		/* As on a disk, a file that is open outlives its name. */
		return answer == ESTALE ? 0 : answer;
	}
	int answer = about_to_read || !reader->lazy ? fetch_whole(reader, items, path, demand) : 0;

	return answer || !about_to_read ? answer : reader->error;
}

/* A reply with an unexpected size is believed only if Stat agrees that the file has changed. */
static int confirm_change(struct guest_reader *reader, struct items *items, struct item *range,
			  struct demand *demand)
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

static int accept_range(struct guest_reader *reader, struct items *items, struct item *range,
			struct demand *demand)
{
	const struct envd_result *result = &range->result;
	bool shrunk = result->total<reader->size, grown = result->total> reader->size;

	if (reader->begun && (shrunk || (!grown && result->date != reader->date)))
		return ESTALE;
	if (!reader->begun) {
		bool doubtful = shrunk || (grown && !result->ranged);
		int answer = doubtful ? confirm_change(reader, items, range, demand) : 0;

		if (answer)
			return answer;
		reader->begun = true;
		reader->overtaken = shrunk || grown;
		reader->size = result->total;
		reader->date = result->date;
		reader->oldest = range->freshness.asked;
	}
	reader->checked = MAX(reader->checked, range->freshness.fetched);
	return 0;
}

static int add_bytes(struct buffer *out, const struct content *content, uint64_t offset,
		     uint64_t size)
{
	struct span span;

	if (!content_read(content, offset, &span))
		return ESTALE;
	buffer_add(out, span.data, (size_t)MIN(span.size, size));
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

		if (answer || (answer = accept_range(reader, items, range, demand)))
			return answer == ENOENT ? ESTALE : answer;
		start += reader->ranges[i];
		uint64_t stop = MAX(MIN(MIN(end, start), reader->size), offset);

		add_bytes(out, range->result.content, offset - range->result.offset, stop - offset);
		offset = stop;
	}
	reader->reached = offset;
	return 0;
}

int reader_read(struct guest_reader *reader, struct items *items, const char *path, uint64_t offset,
		size_t size, struct demand *demand, struct buffer *out)
{
	int answer = reader->unsized ? fetch_whole(reader, items, path, demand)
				     : recheck(reader, items, path, true, demand);

	if (answer || reader->error)
		return answer ? answer : reader->error;
	if (reader->whole)
		return add_bytes(out, reader->whole, offset, size);
	return read_ranges(reader, items, path, offset, offset + size, demand, out);
}
