/* A growable string, so that no caller has to size its output. All zeroes is an empty buffer, and
 * the owner ends it with buffer_free() or buffer_take(). After any addition, even an empty one,
 * .data ends in a NUL. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct buffer {
	char *data;
	size_t size, capacity;
};

void buffer_add(struct buffer *buffer, const char *data, size_t size);
void buffer_add_char(struct buffer *buffer, char byte);
void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Adds bytes from a server, which may be too many. If memory_claim() or malloc() refuses, it leaves
 * @buffer as it was and returns false. */
bool buffer_try_add(struct buffer *buffer, const char *data, size_t size);

/* Shortens @buffer to @size bytes, without freeing memory. */
void buffer_cut(struct buffer *buffer, size_t size);
/* Empties @buffer and returns its text, which the caller frees. Never NULL. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
