#include "fs/reader.h"

#include <errno.h>
#include <string.h>

#define BLOCK ((uint64_t)256 << 10)
/* A reader who keeps seeking in a file up to this size, as git does in a pack, gets all of it. */
#define LARGEST_BLOCK ((uint64_t)4 << 20)
#define SEEKS_FOR_ALL 2
/* After a seek, a reader gets a stream once it has read this much in order. */
#define SHORTEST_RUN ((uint64_t)512 << 10)
/* Two samples that lie this close together are checked with one request. */
#define NEARBY ((uint64_t)32 << 10)

/* Lends what @result has of the file from @offset on, which may be nothing. */
static struct span bytes_at(const struct envd_result *result, uint64_t offset)
{
	struct span span = { "", 0 };

	if (result->content && offset >= result->offset)
		content_read(result->content, offset - result->offset, &span);
	return span;
}

static void keep_piece(struct reader *reader, const struct query *query)
{
	envd_result_free(&reader->piece);
	reader->piece = query->result;
	if (reader->piece.content)
		content_ref(reader->piece.content);
	reader->piece_asked = freshness_asked(query->resource.freshness);
	struct span start = bytes_at(&reader->piece, 0);

	if (start.size) {
		reader->first.size = MIN(start.size, SAMPLE_SIZE);
		memcpy(reader->first.bytes, start.data, reader->first.size);
	}
}

static bool fits(const struct stamp *stamp, const struct file_info *version)
{
	return stamp->size == version->size &&
	       (stamp->date == -1 || stamp->date == version->modified.tv_sec);
}

static int fail_on_size(struct reader *reader)
{
	fault_set(&reader->remote->fault, EIO,
		  "envd sent a file of another size than it says the file has; try again");
	return EIO;
}

static int fetch_first_bytes(struct reader *reader, struct demand *demand)
{
	struct query *query =
		query_use(reader->remote, query_first_bytes(reader->path, &reader->version));
	struct freshness *freshness = query->resource.freshness;
	bool unsized = file_is_unsized(reader->path, &reader->version);
	bool serves = query_serves(query, &reader->version, demand->since);

	if (!serves && !freshness_is_fetching(freshness) &&
	    freshness_asked(freshness) < demand->since)
		query->version = reader->version;
	int answer = query_demand(query, serves ? LONG_AGO : demand->since, demand);

	if (answer)
		return answer;
	keep_piece(reader, query);
	reader->confirmed = MAX(reader->confirmed, freshness_fetched(freshness));
	reader->last_reply = MAX(reader->last_reply, freshness_fetched(freshness));
	reader->recheck_at =
		MAX(reader->recheck_at, freshness_fetched(freshness) + reader->remote->lifetime);
	if (unsized && query->result.content)
		reader->version.size = query->result.stamp.size;
	else if (!query->result.content || !fits(&query->result.stamp, &reader->version))
		reader->mismatch_found = demand->now;
	return 0;
}

/* The first bytes are not of the version that the entry described, so a new entry has to agree that
 * the file has changed. If it has changed yet again, the mtime is known only to the second. */
static int resolve_mismatch(struct reader *reader, struct demand *demand)
{
	const struct stamp *stamp = &reader->piece.stamp;
	struct found found;
	int answer =
		query_entry(reader->remote, reader->path, reader->mismatch_found, demand, &found);

	if (answer)
		return answer;
	const struct file_info *info = &found.entry->info;

	if (S_ISREG(info->mode) && file_is_same_version(info, &reader->version))
		return reader->piece.content && stamp->size == info->size ? 0
									  : fail_on_size(reader);
	if (!S_ISREG(info->mode) || !reader->piece.content)
		return ESTALE;
	reader->version = *info;
	reader->last_reply = found.fetched;
	if (!fits(stamp, info)) {
		reader->version.size = stamp->size;
		reader->version.modified = (struct timespec){ .tv_sec = MAX(stamp->date, 0) };
	}
	reader->recheck_at = demand->now + reader->remote->lifetime;
	return 0;
}

int reader_open(struct reader *reader, struct demand *demand)
{
	bool has_bytes = reader->version.size || file_is_unsized(reader->path, &reader->version);
	int answer = has_bytes && !reader->mismatch_found ? fetch_first_bytes(reader, demand) : 0;

	if (!answer && reader->mismatch_found)
		answer = resolve_mismatch(reader, demand);
	if (answer)
		return answer;
	reader->last = reader->first;
	reader->longest = reader->version.size;
	reader->state = READER_CURRENT;
	return 0;
}

static int lose_version(struct reader *reader, enum reader_state state)
{
	reader->state = state;
	reader_close(reader);
	return 0;
}

static bool may_grow(const struct reader *reader)
{
	return reader->state == READER_CURRENT || reader->state == READER_TOUCHED;
}

bool reader_is_replaced(const struct reader *reader)
{
	return reader->state == READER_REPLACED || reader->state == READER_TOUCHED;
}

static uint64_t end_of(const struct sample *sample)
{
	return sample->offset + sample->size;
}

static bool has_sample(const struct query *query, const struct sample *sample)
{
	struct span bytes = bytes_at(&query->result, sample->offset);

	return bytes.size >= sample->size && memcmp(bytes.data, sample->bytes, sample->size) == 0;
}

/* Examines the longer version .seen. The reader takes it up only when ttl has passed, and not in
 * the middle of its stream, so `cat` comes to the end of a log however fast that is written. The
 * request that checks the last sample then also brings what follows it, so `tail -f` needs no
 * other. */
static int examine_growth(struct reader *reader, struct demand *demand)
{
	bool streaming =
		stream_find(reader->remote, reader) && end_of(&reader->last) < reader->version.size;
	bool grow = reader->recheck_at <= demand->since && !streaming;
	uint64_t from = reader->last.offset <= NEARBY ? 0 : reader->last.offset;
	uint64_t size = MAX(end_of(&reader->last) - from, SAMPLE_SIZE) + (grow ? BLOCK : 0);
	struct envd_query question = { ENVD_READ_RANGE, reader->path, from, size };
	struct query *last = query_use(reader->remote, question), *first = last;

	if (from)
		first = query_use(
			reader->remote,
			(struct envd_query){ ENVD_READ_RANGE, reader->path, 0, SAMPLE_SIZE });
	int answer = query_demand(last, reader->last_reply, demand);
	int other = query_demand(first, reader->last_reply, demand);

	if (answer || other)
		return answer ? answer : other;
	if (last->result.content && last->result.stamp.size < reader->version.size) {
		reader->seen.size = last->result.stamp.size;
		return lose_version(reader, READER_SHORTENED);
	}
	if (last->result.stamp.size < reader->seen.size || !has_sample(first, &reader->first) ||
	    !has_sample(last, &reader->last))
		return lose_version(reader, READER_REPLACED);
	reader->longest = MAX(reader->longest, reader->seen.size);
	reader->confirmed = reader->growth_asked;
	reader->growth_asked = 0;
	if (grow || streaming)
		reader->recheck_at = demand->now + reader->remote->lifetime;
	if (grow) {
		stream_stop(reader->remote, reader);
		keep_piece(reader, last);
		reader->version = reader->seen;
		reader->state = READER_CURRENT;
	}
	return 0;
}

int reader_recheck(struct reader *reader, nanos after, struct demand *demand)
{
	struct found found;
	int answer = query_entry(reader->remote, reader->path, MAX(after, reader->last_reply),
				 demand, &found);

	if (answer == ENOENT || (!answer && !S_ISREG(found.entry->info.mode)))
		return lose_version(reader, READER_REPLACED);
	if (answer)
		return answer;
	reader->seen = found.entry->info;
	reader->last_reply = found.fetched;
	if (!may_grow(reader))
		return 0;
	if (reader->seen.size < reader->version.size)
		return lose_version(reader, READER_SHORTENED);
	if (reader->seen.size > reader->version.size) {
		reader->growth_asked = found.asked;
		return 0;
	}
	reader->confirmed = found.asked;
	reader->recheck_at = found.fetched + reader->remote->lifetime;
	/* A new mtime alone may be a rewrite. But it may be touch(1), or an append that has yet to
	 * move the size, and tail -f has to outlast those. */
	return file_is_same_version(&reader->seen, &reader->version)
		       ? 0
		       : lose_version(reader, READER_TOUCHED);
}

int reader_refresh(struct reader *reader, nanos after, struct demand *demand)
{
	int answer = 0;

	while (!answer && may_grow(reader) &&
	       (reader->confirmed < after || reader->recheck_at <= demand->since) &&
	       !file_is_unsized(reader->path, &reader->version))
		answer = reader->growth_asked ? examine_growth(reader, demand)
					      : reader_recheck(reader, after, demand);
	return answer;
}

/* 0 if bytes that had come by @after, with @stamp, are of the reader's version. */
static int confirm(struct reader *reader, const struct stamp *stamp, nanos after,
		   struct demand *demand)
{
	int answer = reader_refresh(reader, after, demand);

	if (answer || reader->state != READER_CURRENT)
		return answer ? answer : ESTALE;
	return stamp->size >= reader->version.size && stamp->size <= reader->longest
		       ? 0
		       : fail_on_size(reader);
}

static int read_block(struct reader *reader, uint64_t offset, uint64_t end, struct demand *demand,
		      struct span *bytes)
{
	bool all = reader->seeks >= SEEKS_FOR_ALL && reader->version.size <= LARGEST_BLOCK;
	uint64_t block = all ? LARGEST_BLOCK : BLOCK, from = offset / block * block;
	struct envd_query question = { ENVD_READ_RANGE, reader->path, from,
				       roundup(end, block) - from };
	struct query *query = query_use(reader->remote, question);
	int answer = query_demand(query, reader->piece_asked, demand);

	if (!answer)
		answer = confirm(reader, &query->result.stamp,
				 freshness_fetched(query->resource.freshness), demand);
	if (answer == EIO && query->result.content)
		freshness_expire(query->resource.freshness);
	reader->seeks += !answer && demand->repeated;
	*bytes = bytes_at(&query->result, offset);
	return answer;
}

static int read_stream(struct reader *reader, struct stream *stream, uint64_t offset, uint64_t end,
		       struct demand *demand, struct span *bytes)
{
	bool differs = stream->answered && !fits(&stream->stamp, &reader->version);
	int answer = differs ? confirm(reader, &stream->stamp, stream->answered, demand) : 0;

	if (!answer)
		answer = stream_read(stream, offset, end, demand, bytes);
	if (!answer && end == reader->version.size)
		answer = confirm(reader, &stream->stamp, stream->heard, demand);
	if (answer == ESTALE && reader->state == READER_CURRENT) {
		answer = reader_refresh(reader, MAX(stream->heard, demand->since), demand);
		if (!answer && reader->state == READER_CURRENT)
			lose_version(reader, READER_REPLACED);
		answer = answer ? answer : ESTALE;
	}
	if (answer > 0)
		stream_stop(reader->remote, reader);
	return answer;
}

/* Lends at least one of the bytes from @offset to @end. */
static int read_some(struct reader *reader, uint64_t offset, uint64_t end, struct demand *demand,
		     struct span *bytes)
{
	*bytes = bytes_at(&reader->piece, offset);
	if (bytes->size)
		return 0;
	struct stream *stream = stream_find(reader->remote, reader);
	bool in_order = offset == end_of(&reader->last) &&
			(!reader->run_start || offset - reader->run_start >= SHORTEST_RUN);

	if (!stream_covers(stream, offset) && in_order)
		stream = stream_start(reader->remote, reader, reader->path, &reader->last,
				      reader->version.size, demand->now);
	return stream_covers(stream, offset)
		       ? read_stream(reader, stream, offset, end, demand, bytes)
		       : read_block(reader, offset, end, demand, bytes);
}

static void note_read(struct reader *reader, uint64_t offset, struct span bytes)
{
	struct sample *last = &reader->last;
	size_t added = MIN(bytes.size, SAMPLE_SIZE);
	size_t kept = offset == end_of(last) ? MIN(last->size, SAMPLE_SIZE - added) : 0;

	if (offset < reader->run_start || offset > end_of(last))
		reader->run_start = offset;
	memmove(last->bytes, last->bytes + last->size - kept, kept);
	memcpy(last->bytes + kept, bytes.data + bytes.size - added, added);
	last->size = kept + added;
	last->offset = offset + bytes.size - last->size;
}

static int restart(struct reader *reader, struct demand *demand)
{
	int answer =
		reader->state == READER_SHORTENED ? reader_recheck(reader, LONG_AGO, demand) : 0;

	if (!answer && reader->state == READER_SHORTENED)
		*reader = (struct reader){ reader->remote, reader->path, reader->seen,
					   .last_reply = reader->last_reply };
	return answer || reader->state != READER_OPENING ? answer : reader_open(reader, demand);
}

int reader_read(struct reader *reader, uint64_t offset, size_t size, bool may_restart,
		struct demand *demand, struct span *bytes)
{
	int answer = reader_refresh(reader, LONG_AGO, demand);
	bool restartable = reader->state == READER_SHORTENED || reader->state == READER_OPENING;

	if (!answer && restartable && may_restart && !offset)
		answer = restart(reader, demand);
	if (answer || reader->state != READER_CURRENT)
		return answer && answer != ENOENT ? answer : ESTALE;
	uint64_t end = MIN(offset + size, reader->version.size);

	buffer_cut(&reader->joined, 0);
	for (uint64_t at = offset; at < end; at += bytes->size) {
		answer = read_some(reader, at, end, demand, bytes);
		if (answer)
			return answer;
		bytes->size = (size_t)MIN(bytes->size, end - at);
		note_read(reader, at, *bytes);
		if (bytes->size == end - offset)
			return 0;
		buffer_add(&reader->joined, bytes->data, bytes->size);
	}
	*bytes = (struct span){ reader->joined.data, reader->joined.size };
	return 0;
}

void reader_close(struct reader *reader)
{
	stream_stop(reader->remote, reader);
	envd_result_free(&reader->piece);
	buffer_free(&reader->joined);
}
