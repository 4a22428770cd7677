#include "fs/reader.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "fs/stream.h"

#define BLOCK ((uint64_t)256 << 10)
/* A reader who keeps seeking in a file up to this size, as git does in a pack, gets all of it in
 * one block. That happens once it has waited for so many ordinary ones. */
#define LARGEST_BLOCK ((uint64_t)4 << 20)
#define BLOCKS_BEFORE_WHOLE_FILE 2
/* After a seek, a reader gets a stream once it has read this much in order. */
#define SHORTEST_RUN ((uint64_t)512 << 10)

_Static_assert(LARGEST_READ + 2 * BLOCK <= LARGEST_WHOLE_FILE,
	       "the blocks around any read fit into one reply");

struct reader *reader_new(struct remote *remote, const char *path, const struct dated_info *entry)
{
	struct reader *reader = xzalloc(sizeof(*reader));

	version_init(&reader->version, remote, path, entry);
	return reader;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	stream_stop(reader->version.remote, reader);
	version_destroy(&reader->version);
	free(reader);
}

/* Whether @result, which is of the version, has all of it. */
static bool has_whole_file(const struct envd_result *result, const struct version *version)
{
	return result_bytes_at(result, 0).size >= version->info.size;
}

int reader_open(struct reader *reader, struct demand *demand)
{
	struct version *version = &reader->version;
	int answer = version_open(version, demand);

	if (answer)
		return answer;
	reader->cannot_stream =
		version->info.size > SMALL_FILE && has_whole_file(&version->piece.result, version);
	return 0;
}

/* A stream is of no more use once the version has grown, moved or gone. */
static void stop_outdated_stream(struct reader *reader)
{
	const struct version *version = &reader->version;

	if (!version_is_readable(version) || version->valid_from != reader->stream_valid_from)
		stream_stop(version->remote, reader);
}

int reader_refresh(struct reader *reader, nanos after, struct demand *demand)
{
	struct version *version = &reader->version;
	bool is_short_of_end = sample_end(&version->samples.last) < version->info.size;

	version->is_in_mid_transfer = is_short_of_end && stream_find(version->remote, reader);
	int answer = recheck_version(version, after, demand);

	stop_outdated_stream(reader);
	return answer;
}

static struct envd_query question_for_block(const struct reader *reader, uint64_t offset,
					    uint64_t end)
{
	const struct version *version = &reader->version;
	bool wants_whole_file = reader->blocks_awaited >= BLOCKS_BEFORE_WHOLE_FILE &&
				!reader->has_had_whole_file && version->info.size <= LARGEST_BLOCK;
	uint64_t block = wants_whole_file ? LARGEST_BLOCK : BLOCK;
	uint64_t start = offset / block * block;

	return (struct envd_query){
		.call = ENVD_READ_RANGE,
		.path = version->path,
		.offset = start,
		.size = roundup(end, block) - start,
	};
}

static int read_from_block(struct reader *reader, uint64_t offset, uint64_t end,
			   struct demand *demand, struct span *bytes)
{
	struct version *version = &reader->version;
	struct query *query = query_use(version->remote, question_for_block(reader, offset, end));
	int answer = query_demand(query, version->valid_from, demand);

	if (answer)
		return answer;
	answer = recheck_reply(version, &query->result.stamp, query_fetched(query), demand);
	/* The block may be at fault, so the next read must not get the same one. */
	if (answer == EIO)
		freshness_expire(query->resource.freshness);
	if (answer)
		return answer;

	if (demand->repeated)
		reader->blocks_awaited++;
	/* The sandbox's pool has room for only a few whole files, so the reader keeps its own. */
	if (has_whole_file(&query->result, version)) {
		piece_keep(&version->piece, version->remote, &query->result, demand->now);
		reader->has_had_whole_file = true;
	}
	*bytes = result_bytes_at(&query->result, offset);
	return 0;
}

/* A transfer keeps the file that it began with, so one confirmation covers all of its bytes. Only a
 * write in place could change them, and the confirmation at the end is there to catch that. */
static int take_confirmed_bytes(struct version *version, struct stream *stream, uint64_t offset,
				uint64_t end, struct demand *demand, struct span *bytes)
{
	int answer = 0;

	if (stream->answered)
		answer = recheck_reply(version, &stream->stamp, stream->answered, demand);
	if (answer)
		return answer;

	answer = stream_read(stream, offset, end, demand, bytes);
	if (answer == ESTALE)
		return recheck_after_contradiction(version, MAX(stream->heard, demand->since),
						   demand);
	if (answer || end < version->info.size)
		return answer;
	return recheck_reply(version, &stream->stamp, stream->heard, demand);
}

static int read_from_stream(struct reader *reader, struct stream *stream, uint64_t offset,
			    uint64_t end, struct demand *demand, struct span *bytes)
{
	int answer = take_confirmed_bytes(&reader->version, stream, offset, end, demand, bytes);

	if (answer > 0)
		stream_stop(reader->version.remote, reader);
	return answer;
}

static bool reads_in_order(const struct reader *reader, uint64_t offset)
{
	if (offset != sample_end(&reader->version.samples.last))
		return false;
	return reader->run_start == 0 || offset - reader->run_start >= SHORTEST_RUN;
}

/* Lends a stream that covers @offset, which is started if that is worth it. Otherwise gives
 * NULL. */
static struct stream *stream_for(struct reader *reader, uint64_t offset, nanos now)
{
	struct version *version = &reader->version;
	struct stream *stream = stream_find(version->remote, reader);

	if (stream_covers(stream, offset))
		return stream;
	if (reader->cannot_stream || !reads_in_order(reader, offset))
		return NULL;
	reader->stream_valid_from = version->valid_from;
	return stream_start(version->remote, reader, version->path, &version->samples.last,
			    version->info.size, now);
}

/* Lends at least one of the bytes from @offset to @end, and perhaps some beyond @end. */
static int read_some(struct reader *reader, uint64_t offset, uint64_t end, struct demand *demand,
		     struct span *bytes)
{
	*bytes = piece_read(&reader->version.piece, offset, demand->now);
	if (bytes->size)
		return 0;

	/* A stream could never hold a larger read all at once. */
	bool fits_a_stream = end - offset <= LARGEST_READ;
	struct stream *stream = fits_a_stream ? stream_for(reader, offset, demand->now) : NULL;

	if (stream)
		return read_from_stream(reader, stream, offset, end, demand, bytes);
	return read_from_block(reader, offset, end, demand, bytes);
}

static void note_bytes(struct reader *reader, uint64_t offset, struct span bytes)
{
	struct samples *samples = &reader->version.samples;
	bool leaves_the_run = offset < reader->run_start || offset > sample_end(&samples->last);

	if (leaves_the_run)
		reader->run_start = offset;
	samples_note_read(samples, offset, bytes);
}

/* Lends all the bytes from @offset to @end. After PENDING it begins at @offset again. */
static int read_all(struct reader *reader, uint64_t offset, uint64_t end, struct demand *demand,
		    struct span *bytes)
{
	struct buffer *joined = &reader->version.remote->remotes->open_memory.joined;

	buffer_cut(joined, 0);
	for (uint64_t next = offset; next < end; next += bytes->size) {
		int answer = read_some(reader, next, end, demand, bytes);

		if (answer)
			return answer;
		assert(bytes->size > 0);
		bytes->size = (size_t)MIN(bytes->size, end - next);
		note_bytes(reader, next, *bytes);
		if (bytes->size == end - offset)
			return 0;
		buffer_add(joined, bytes->data, bytes->size);
	}
	*bytes = (struct span){ .data = joined->data, .size = joined->size };
	return 0;
}

static bool starts_again(const struct version *version, const struct read_call *call)
{
	if (call->offset != 0 || !call->may_start_again)
		return false;
	return version->state == VERSION_SHORTENED || version->state == VERSION_OPENING;
}

/* Returns 0 if there is a version for @call to read. */
static int prepare_version(struct reader *reader, const struct read_call *call,
			   struct demand *demand)
{
	struct version *version = &reader->version;
	int answer = reader_refresh(reader, LONG_AGO, demand);

	if (answer)
		return answer;
	if (starts_again(version, call))
		answer = follower_start_again(version, demand);
	else if (call->offset >= version->info.size && !call->for_page_cache)
		answer = follower_before_end_of_file(version, demand);
	stop_outdated_stream(reader);

	if (answer && answer != ENOENT)
		return answer;
	return version_is_readable(version) ? 0 : ESTALE;
}

int reader_read(struct reader *reader, const struct read_call *call, struct demand *demand,
		struct span *bytes)
{
	struct version *version = &reader->version;
	int answer = prepare_version(reader, call, demand);

	if (answer)
		return answer;

	uint64_t end = MIN(call->offset + call->size, version->info.size);

	answer = read_all(reader, call->offset, end, demand, bytes);
	if (answer)
		return answer;
	follower_note_read(version, call->offset, bytes->size, call->for_page_cache);
	return 0;
}

void reader_keep_alive(struct reader *reader, struct demand *demand)
{
	stream_keep_alive(reader->version.remote, reader, demand);
}
