#include "fs/open_memory.h"

#include <assert.h>
#include <errno.h>

/* With what libcurl holds for the streams, the budget stays under 256 MiB. */
#define BUDGET ((size_t)240 << 20)
/* Buffers get what the reservations leave of the budget, within these bounds. The upper one holds
 * 64 streams, and the lower one lets a full mount be read. */
#define MOST_FOR_BUFFERS ((size_t)128 << 20)
#define LEAST_FOR_BUFFERS ((size_t)32 << 20)
/* Streams leave this much free, or they would push out the first bytes of each file that is opened
 * before it has been read. */
#define KEPT_FROM_STREAMS ((size_t)16 << 20)
/* With this bound, files in /proc cannot keep ordinary ones from being opened. */
#define MOST_RESERVED_FOR_BYTES ((size_t)96 << 20)

/* A buffer that has not been used for this long is idle, and gives way to any other. */
#define IDLE_AFTER SECOND
/* A stream also holds a connection, so after this long it ends even if memory is plentiful. */
#define STREAM_ENDS_AFTER (5 * SECOND)

void open_memory_init(struct open_memory *memory)
{
	*memory = (struct open_memory){ 0 };
	TAILQ_INIT(&memory->streams);
	TAILQ_INIT(&memory->pieces);
}

static size_t all_reserved(const struct open_memory *memory)
{
	return memory->reserved[RESERVED_FOR_RECORD] + memory->reserved[RESERVED_FOR_BYTES];
}

void open_memory_destroy(struct open_memory *memory)
{
	assert(memory->held == 0);
	assert(all_reserved(memory) == 0);
	buffer_free(&memory->joined);
}

static bool has_room(const struct open_memory *memory, size_t size)
{
	size_t limit = MIN(BUDGET - all_reserved(memory), MOST_FOR_BUFFERS);

	return memory->held + size <= limit;
}

static struct holdings *list_of(struct open_memory *memory, const struct holding *holding)
{
	return holding->sandbox_streams ? &memory->streams : &memory->pieces;
}

/* Returns the buffer that has been idle for longest, or NULL if none is idle. */
static struct holding *longest_idle(const struct open_memory *memory, nanos now)
{
	struct holding *oldest = TAILQ_FIRST(&memory->pieces);
	struct holding *stream = TAILQ_FIRST(&memory->streams);

	if (!oldest || (stream && stream->used < oldest->used))
		oldest = stream;
	if (!oldest || now - oldest->used < IDLE_AFTER)
		return NULL;
	return oldest;
}

static void take_idle_buffers(struct open_memory *memory, size_t size, nanos now)
{
	while (!has_room(memory, size)) {
		struct holding *idle = longest_idle(memory, now);

		if (!idle)
			return;
		idle->give_up(idle->owner, "it is not being read, and other files need the memory");
	}
}

/* Pieces go first, because a stream that ends also loses the bytes that are on their way. */
static void take_any_buffers(struct open_memory *memory, size_t size)
{
	while (!has_room(memory, size)) {
		struct holding *oldest = TAILQ_FIRST(&memory->pieces);

		if (!oldest)
			oldest = TAILQ_FIRST(&memory->streams);
		assert(oldest); /* no buffer is as large as LEAST_FOR_BUFFERS */
		oldest->give_up(oldest->owner, "too many files are being read at once");
	}
}

/* A sandbox whose transfers stall would otherwise keep all the streams. It must be ahead by two, or
 * the two sandboxes would take one stream from each other in turns. */
static bool take_stream_of_a_sandbox_with_more(struct open_memory *memory, unsigned own_streams)
{
	struct holding *stream;

	TAILQ_FOREACH (stream, &memory->streams, link) {
		if (*stream->sandbox_streams >= own_streams + 2) {
			stream->give_up(stream->owner, "another sandbox needs its share");
			return true;
		}
	}
	return false;
}

bool open_memory_admit_stream(struct open_memory *memory, size_t size,
			      const unsigned *sandbox_streams, nanos now)
{
	take_idle_buffers(memory, size + KEPT_FROM_STREAMS, now);
	if (has_room(memory, size + KEPT_FROM_STREAMS))
		return true;
	return take_stream_of_a_sandbox_with_more(memory, *sandbox_streams);
}

void open_memory_add(struct open_memory *memory, struct holding *holding, nanos now)
{
	take_idle_buffers(memory, holding->size, now);
	take_any_buffers(memory, holding->size);
	holding->used = now;
	memory->held += holding->size;
	TAILQ_INSERT_TAIL(list_of(memory, holding), holding, link);
}

void open_memory_remove(struct open_memory *memory, struct holding *holding)
{
	assert(memory->held >= holding->size);
	memory->held -= holding->size;
	TAILQ_REMOVE(list_of(memory, holding), holding, link);
}

nanos open_memory_touch(struct open_memory *memory, struct holding *holding, nanos now)
{
	struct holdings *list = list_of(memory, holding);

	holding->used = now;
	TAILQ_REMOVE(list, holding, link);
	TAILQ_INSERT_TAIL(list, holding, link);
	return now + IDLE_AFTER / 2;
}

nanos open_memory_end_idle_streams(struct open_memory *memory, nanos now)
{
	while (!TAILQ_EMPTY(&memory->streams)) {
		struct holding *oldest = TAILQ_FIRST(&memory->streams);
		nanos ends = oldest->used + STREAM_ENDS_AFTER;

		if (now < ends)
			return ends;
		oldest->give_up(oldest->owner, "it is not being read");
	}
	return FOREVER;
}

bool open_memory_reserve(struct open_memory *memory, enum reservation purpose, size_t size,
			 struct fault *fault)
{
	if (purpose == RESERVED_FOR_BYTES &&
	    memory->reserved[purpose] + size > MOST_RESERVED_FOR_BYTES)
		return fail(fault, ENOMEM,
			    "open files that can only be read whole, such as those in /proc, are "
			    "past their memory limit of %zu MiB; close some of them",
			    MOST_RESERVED_FOR_BYTES >> 20);
	if (all_reserved(memory) + size > BUDGET - LEAST_FOR_BUFFERS)
		return fail(fault, ENOMEM,
			    "so many files are open that they are past their memory limit of %zu "
			    "MiB; close some of them",
			    BUDGET >> 20);
	memory->reserved[purpose] += size;
	take_any_buffers(memory, 0);
	return true;
}

void open_memory_unreserve(struct open_memory *memory, enum reservation purpose, size_t size)
{
	assert(memory->reserved[purpose] >= size);
	memory->reserved[purpose] -= size;
}
