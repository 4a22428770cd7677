#include "fs/stream.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fs/file_log.h"

/* The socket's own buffer covers the round trip, so the ring need only hold the kernel's largest
 * read, and some more. */
#define RING (LARGEST_READ + LARGEST_READ / 2)
/* libcurl passes on at most this much in one call. The transfer is paused before that could
 * overwrite bytes that are needed. */
#define LARGEST_DELIVERY ((size_t)16 << 10)
/* Pausing costs libcurl a copy, so a paused transfer goes on only once there is this much room. */
#define ROOM_TO_RESUME (RING / 4 * 3)
/* To wait for this many unwanted bytes is quicker than to ask anew. */
#define LONGEST_SKIP ((size_t)256 << 10)
#define KEY_SIZE 24

_Static_assert(RING >= LARGEST_READ + LARGEST_DELIVERY,
	       "the transfer is not paused before the largest read has all of its bytes");

static struct remote *remote_of(const struct stream *stream)
{
	return stream->resource.pool->owner;
}

static struct open_memory *memory_of(const struct stream *stream)
{
	return &remote_of(stream)->remotes->open_memory;
}

/* Returns how many more bytes the ring can take. */
static size_t room(const struct stream *stream)
{
	if (stream->needed >= stream->end)
		return RING;

	uint64_t unread = stream->end - stream->needed;

	return unread < RING ? RING - (size_t)unread : 0;
}

/* Returns how many bytes lie between the place of @offset and the end of the ring's memory. */
static size_t until_wrap(uint64_t offset)
{
	return RING - (size_t)(offset % RING);
}

/* Compares the bytes that the ring has already, and appends the others. Returns false if the two
 * differ. */
static bool receive(struct stream *stream, const char *data, size_t size)
{
	while (size > 0) {
		char *place = stream->ring + stream->received % RING;
		size_t count = MIN(size, until_wrap(stream->received));

		if (stream->received < stream->end) {
			count = (size_t)MIN(count, stream->end - stream->received);
			if (memcmp(place, data, count) != 0)
				return false;
		} else {
			memcpy(place, data, count);
			stream->end += count;
		}
		stream->received += count;
		data += count;
		size -= count;
	}
	return true;
}

/* Takes some of a reply's body. Returns 0 or an errno. */
static int take_data(struct stream *stream, const struct http_response *response, const char *data,
		     size_t size, nanos now)
{
	bool begins_reply = stream->received == stream->question.offset;

	stream->heard = now;
	if (begins_reply) {
		if (!envd_check_range(&stream->question, response, &stream->stamp,
				      &remote_of(stream)->fault))
			return EIO;
		stream->answered = now;
	}
	if (size > stream->size - stream->received)
		return ESTALE;
	return receive(stream, data, size) ? 0 : ESTALE;
}

static void on_data(void *context, const struct http_response *response, const char *data,
		    size_t size, nanos now)
{
	struct stream *stream = context;

	stream->error = take_data(stream, response, data, size, now);
	if (stream->error) {
		queue_cancel(stream->request);
		stream->request = NULL;
	} else if (room(stream) < LARGEST_DELIVERY) {
		queue_pause(stream->request, true);
	}
}

/* The queue has tried again whatever may pass. A reply that ends early without a fault is of a file
 * that has become shorter. */
static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct stream *stream = context;

	(void)now;
	stream->request = NULL;
	if (stream->end == stream->size)
		return;
	if (reply->fault.code && reply->fault.code != ENOENT) {
		stream->error = reply->fault.code;
		remote_of(stream)->fault = reply->fault;
	} else {
		stream->error = ESTALE;
	}
}

/* The question begins with the last bytes that we have, so that they can be compared. */
static void ask_for_missing_bytes(struct stream *stream)
{
	uint64_t overlap = MIN(stream->end - stream->start, SAMPLE_SIZE);

	stream->received = stream->end - overlap;
	stream->question = (struct envd_query){
		.call = ENVD_READ_RANGE,
		.path = stream->path,
		.offset = stream->received,
		.size = stream->size - stream->received,
	};
}

static uint64_t rewind_request(void *context, struct request *request)
{
	struct stream *stream = context;

	ask_for_missing_bytes(stream);
	envd_set_range(request, &stream->question);
	return stream->received;
}

static bool is_awaited(void *context)
{
	const struct stream *stream = context;

	return stream->is_awaited;
}

static void send_request(struct stream *stream, nanos now)
{
	static const struct stream_handler stream_handler = {
		.rewind = rewind_request,
		.on_data = on_data,
		.is_awaited = is_awaited,
	};
	struct handler handler = { .on_reply = on_reply, .context = stream };

	ask_for_missing_bytes(stream);
	stream->request = envd_send(&remote_of(stream)->envd, &stream->question, LARGEST_WHOLE_FILE,
				    handler, now);
	stream->request->stream = &stream_handler;
}

static void release(struct resource *resource)
{
	struct stream *stream = (struct stream *)resource;

	remote_of(stream)->streams--;
	open_memory_remove(memory_of(stream), &stream->holding);
	queue_cancel(stream->request);
	free(stream->ring);
	free(stream->path);
}

static const struct resource_type stream_type = {
	.release = release,
	.size = sizeof(struct stream),
};

static const char *key_of(const void *owner, char key[static KEY_SIZE])
{
	snprintf(key, KEY_SIZE, "%p", owner);
	return key;
}

struct stream *stream_find(struct remote *remote, const void *owner)
{
	char key[KEY_SIZE];

	/* A remote that is not in use has no pool to look into. */
	if (!remote->streams)
		return NULL;
	return resource_find(&remote->pool, &stream_type, key_of(owner, key));
}

static void give_up(void *context, const char *reason)
{
	struct stream *stream = context;

	file_log(remote_of(stream), stream->path, "gives up its stream", reason);
	resource_drop(&stream->resource);
}

struct stream *stream_start(struct remote *remote, const void *owner, const char *path,
			    const struct sample *known, uint64_t size, nanos now)
{
	struct open_memory *memory = &remote->remotes->open_memory;
	char key[KEY_SIZE];

	stream_stop(remote, owner);
	if (!open_memory_admit_stream(memory, RING, &remote->streams, now))
		return NULL;

	struct stream *stream = resource_use(&remote->pool, &stream_type, key_of(owner, key));

	stream->resource.item.pins++;
	stream->holding = (struct holding){
		.size = RING,
		.give_up = give_up,
		.owner = stream,
		.sandbox_streams = &remote->streams,
	};
	open_memory_add(memory, &stream->holding, now);
	remote->streams++;

	stream->path = xstrdup(path);
	stream->ring = xmalloc(RING);
	stream->size = size;
	stream->start = known->offset;
	stream->end = known->offset;
	stream->received = known->offset;
	receive(stream, known->bytes, known->size);
	return stream;
}

void stream_stop(struct remote *remote, const void *owner)
{
	struct stream *stream = stream_find(remote, owner);

	if (stream)
		resource_drop(&stream->resource);
}

void stream_keep_alive(struct remote *remote, const void *owner, struct demand *demand)
{
	struct stream *stream = stream_find(remote, owner);

	if (!stream)
		return;

	nanos touch_again = open_memory_touch(memory_of(stream), &stream->holding, demand->now);

	demand_wake_by(demand, touch_again);
}

bool stream_covers(const struct stream *stream, uint64_t offset)
{
	if (!stream || offset < stream->start)
		return false;

	bool is_overwritten = offset + RING < stream->end;
	bool is_far_ahead = offset > stream->end + LONGEST_SKIP;

	return !is_overwritten && !is_far_ahead;
}

static void resume_if_due(struct stream *stream)
{
	if (!stream->request || !stream->request->paused)
		return;
	if (stream->is_awaited || room(stream) >= ROOM_TO_RESUME)
		queue_pause(stream->request, false);
}

int stream_read(struct stream *stream, uint64_t offset, uint64_t end, struct demand *demand,
		struct span *bytes)
{
	assert(end - offset <= LARGEST_READ);
	stream->needed = offset;
	stream->is_awaited = stream->end < end;
	resume_if_due(stream);

	if (!stream->is_awaited) {
		bytes->data = stream->ring + offset % RING;
		bytes->size = (size_t)MIN(stream->end - offset, until_wrap(offset));
		return 0;
	}
	if (stream->error)
		return stream->error;
	if (!stream->request)
		send_request(stream, demand->now);
	return PENDING;
}
