#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/memory.h"

/* A whole line of a table fits at once, because growing by small steps costs more than printing. */
#define FIRST_CAPACITY 1000

/* Lengthens @buffer by @size bytes and returns where they go. */
static char *extend(struct buffer *buffer, size_t size)
{
	size_t start = buffer->size;
	size_t needed = start + size + 1;

	if (needed > buffer->capacity)
		buffer->data =
			xgrow(buffer->data, &buffer->capacity, MAX(needed, FIRST_CAPACITY), 1);
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
	return buffer->data + start;
}

void buffer_add(struct buffer *buffer, const char *data, size_t size)
{
	char *room = extend(buffer, size);

	if (size)
		memcpy(room, data, size);
}

/* It grows by less than extend() does, because unused capacity counts against a ulimit. */
static bool try_to_grow(struct buffer *buffer, size_t needed)
{
	size_t capacity = MAX(needed + needed / 4, FIRST_CAPACITY);

	if (!memory_claim(capacity - buffer->capacity))
		return false;
	char *data = realloc(buffer->data, capacity);

	if (!data)
		return false;
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

bool buffer_try_add(struct buffer *buffer, const char *data, size_t size)
{
	size_t needed = buffer->size + size + 1;

	if (needed > buffer->capacity && !try_to_grow(buffer, needed))
		return false;
	/* Spare capacity is not resident until it is written to, so the bytes are claimed
	 * as well. */
	if (!memory_claim(size))
		return false;
	buffer_add(buffer, data, size);
	return true;
}

void buffer_add_char(struct buffer *buffer, char byte)
{
	*extend(buffer, 1) = byte;
}

void buffer_add_string(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	char small[128];
	va_list arguments;

	va_start(arguments, format);
	int size = vsnprintf(small, sizeof(small), format, arguments);
	va_end(arguments);
	if (size < 0)
		size = 0;
	if ((size_t)size < sizeof(small)) {
		buffer_add(buffer, small, (size_t)size);
		return;
	}

	va_start(arguments, format);
	vsnprintf(extend(buffer, (size_t)size), (size_t)size + 1, format, arguments);
	va_end(arguments);
}

void buffer_cut(struct buffer *buffer, size_t size)
{
	assert(size <= buffer->size);
	buffer->size = size;
	extend(buffer, 0);
}

char *buffer_take(struct buffer *buffer)
{
	extend(buffer, 0);
	char *text = xrealloc(buffer->data, buffer->size + 1);

	*buffer = (struct buffer){ 0 };
	return text;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
