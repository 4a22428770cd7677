#include "fs/stream.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The socket's own buffer covers the round trip, so the ring need only hold the kernel's largest
 * read, which is 1 MiB, and some more. */
#define RING ((size_t)3 << 19)
#define LARGEST_PIECE ((size_t)16 << 10)
/* Pausing costs libcurl a copy, so a paused transfer goes on only once there is this much room. */
#define ROOM_TO_RESUME (RING / 4 * 3)
/* To wait for this many unwanted bytes is quicker than to ask anew. */
#define LONGEST_SKIP ((size_t)256 << 10)
#define MOST_STREAMS 128
#define KEY_SIZE 24

static struct remote *remote_of(const struct stream *stream)
{
	return stream->resource.pool->owner;
}

static void release(struct resource *resource)
{
	struct stream *stream = (struct stream *)resource;

	remote_of(stream)->streams--;
	queue_cancel(stream->request);
	free(stream->ring);
	free(stream->path);
}

static const struct resource_type stream_type = { .release = release,
						  .size = sizeof(struct stream) };

static const char *key_of(const void *owner, char key[static KEY_SIZE])
{
	snprintf(key, KEY_SIZE, "%p", owner);
	return key;
}

static size_t room(const struct stream *stream)
{
	return RING - (size_t)MIN(stream->end - MIN(stream->needed, stream->end), RING);
}

/* Compares what the ring already has, and appends the rest. False if the two differ. */
static bool receive(struct stream *stream, const char *data, size_t size)
{
	for (size_t count; size; data += count, size -= count, stream->received += count) {
		char *place = stream->ring + stream->received % RING;

		count = MIN(size, RING - (size_t)(stream->received % RING));
		if (stream->received < stream->end) {
			count = (size_t)MIN(count, stream->end - stream->received);
			if (memcmp(place, data, count) != 0)
				return false;
		} else {
			memcpy(place, data, count);
			stream->end += count;
		}
	}
	return true;
}

static void on_data(void *context, const struct http_response *response, const char *data,
		    size_t size, nanos now)
{
	struct stream *stream = context;
	bool is_first = stream->received == stream->question.offset;

	stream->answered = is_first ? now : stream->answered;
	stream->heard = now;
	if (is_first && !envd_check_range(&stream->question, response, &stream->stamp,
					  &remote_of(stream)->fault))
		stream->error = EIO;
	else if (size > stream->size - stream->received || !receive(stream, data, size))
		stream->error = ESTALE;
	if (stream->error) {
		queue_cancel(stream->request);
		stream->request = NULL;
	} else if (room(stream) < LARGEST_PIECE) {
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

static void aim_at_missing_bytes(struct stream *stream)
{
	stream->received = stream->end - MIN(stream->end - stream->start, SAMPLE_SIZE);
	stream->question = (struct envd_query){ ENVD_READ_RANGE, stream->path, stream->received,
						stream->size - stream->received };
}

static uint64_t rewind_request(void *context, struct request *request)
{
	struct stream *stream = context;

	aim_at_missing_bytes(stream);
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

	aim_at_missing_bytes(stream);
	stream->request = envd_send(&remote_of(stream)->envd, &stream->question, LARGEST_WHOLE_FILE,
				    (struct handler){ on_reply, .context = stream }, now);
	stream->request->stream = &stream_handler;
}

struct stream *stream_find(struct remote *remote, const void *owner)
{
	char key[KEY_SIZE];

	return remote->streams ? resource_find(&remote->pool, &stream_type, key_of(owner, key))
			       : NULL;
}

struct stream *stream_start(struct remote *remote, const void *owner, const char *path,
			    const struct sample *known, uint64_t size, nanos now)
{
	char key[KEY_SIZE];

	stream_stop(remote, owner);
	if (remote->streams >= MOST_STREAMS)
		return NULL;
	struct stream *stream = resource_use(&remote->pool, &stream_type, key_of(owner, key));

	remote->streams++;
	stream->resource.item.pins++;
	stream->path = xstrdup(path);
	stream->ring = xmalloc(RING);
	stream->start = stream->end = stream->received = known->offset;
	stream->size = size;
	receive(stream, known->bytes, known->size);
	(void)now;
	return stream;
}

void stream_stop(struct remote *remote, const void *owner)
{
	struct stream *stream = stream_find(remote, owner);

	if (stream)
		resource_drop(&stream->resource);
}

bool stream_covers(const struct stream *stream, uint64_t offset)
{
	return stream && offset >= stream->start && offset + RING >= stream->end &&
	       offset <= stream->end + LONGEST_SKIP;
}

int stream_read(struct stream *stream, uint64_t offset, uint64_t end, struct demand *demand,
		struct span *bytes)
{
	stream->needed = offset;
	bool has_come = stream->end >= MIN(end, offset + RING - LARGEST_PIECE);

	if (stream->request && stream->request->paused &&
	    (!has_come || room(stream) >= ROOM_TO_RESUME))
		queue_pause(stream->request, false);
	stream->is_awaited = !has_come;
	if (has_come) {
		*bytes = (struct span){ stream->ring + offset % RING,
					(size_t)MIN(stream->end - offset, RING - offset % RING) };
		return 0;
	}
	if (stream->error || stream->request)
		return stream->error ? stream->error : PENDING;
	send_request(stream, demand->now);
	return PENDING;
}
