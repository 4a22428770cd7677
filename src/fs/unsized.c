#include "fs/unsized.h"

#include <errno.h>
#include <string.h>

#include "vfs/node.h"

/* Reading one of these in /proc or /sys changes the sandbox, or does not end. */
static const char *const never_read[] = {
	"free_buffer", "hot_add", "kcore",   "kmsg",	     "kpagecgroup", "kpagecount",
	"kpageflags",  "mem",	  "pagemap", "snapshot_raw", "trace_pipe",  "trace_pipe_raw",
};

static bool is_never_read(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(never_read); i++)
		if (strcmp(strrchr(path, '/') + 1, never_read[i]) == 0)
			return envd_is_kernel_file(path);
	return false;
}

/* A failure is kept for read(): if stat() failed, a glob would skip the file without a word. */
static int fetch(struct guest_reader *reader, struct items *items, const char *path,
		 struct demand *demand)
{
	struct want want = { { ENVD_READ_WHOLE, .path = path }, .after = LONG_AGO };
	struct item *item;
	int answer = is_never_read(path) ? EPERM : items_demand(items, &want, demand, &item);

	if (answer == PENDING || answer == ENOENT)
		return answer;
	reader->error = answer;
	reader->whole = answer ? NULL : content_ref(item->result.content);
	reader->size = answer ? NOMINAL_SIZE : item->result.total;
	return 0;
}

int unsized_stat(struct guest_reader *reader, struct items *items, const char *path,
		 bool about_to_read, struct demand *demand)
{
	bool is_due = !reader->whole && !reader->error && (about_to_read || !reader->lazy);
	int answer = is_due ? fetch(reader, items, path, demand) : 0;

	return answer || !about_to_read ? answer : reader->error;
}

int unsized_read(struct guest_reader *reader, struct items *items, const char *path,
		 uint64_t offset, size_t size, struct demand *demand, struct buffer *out)
{
	int answer = unsized_stat(reader, items, path, true, demand);
	struct span span;

	if (answer || !content_read(reader->whole, offset, &span))
		return answer ? answer : ESTALE;
	buffer_add(out, span.data, MIN(span.size, size));
	return 0;
}
