#include "base/content.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/timestamp.h"

struct content *content_new(struct buffer *text)
{
	struct content *content = xzalloc(sizeof(*content));

	content->refs = 1;
	content->modified = timestamp_now();
	content->held.size = text->size;
	content->held.capacity = text->size + 1;
	content->held.data = buffer_take(text);
	return content;
}

struct content *content_ref(struct content *content)
{
	content->refs++;
	return content;
}

void content_unref(struct content *content)
{
	if (!content)
		return;
	assert(content->refs > 0);
	content->refs--;
	if (content->refs > 0)
		return;
	buffer_free(&content->held);
	free(content);
}

static bool same_bytes(const struct buffer *left, const struct buffer *right)
{
	if (left->size != right->size)
		return false;
	return left->size == 0 || memcmp(left->data, right->data, left->size) == 0;
}

void content_replace(struct content **slot, struct buffer *text)
{
	struct content *old = *slot;

	if (old && same_bytes(&old->held, text)) {
		buffer_free(text);
		return;
	}
	*slot = content_new(text);
	content_unref(old);
}

void content_append(struct content *content, const struct buffer *text)
{
	if (!text->size)
		return;
	buffer_add(&content->held, text->data, text->size);
	content->modified = timestamp_now();
}

void content_drop_front(struct content *content, size_t size, const struct buffer *preface)
{
	struct buffer *held = &content->held;

	assert(preface->size <= size && size <= held->size);
	memmove(held->data + preface->size, held->data + size, held->size - size);
	memcpy(held->data, preface->data, preface->size);
	buffer_cut(held, held->size - size + preface->size);
	content->base += size - preface->size;
	content->preface = preface->size;
}

void content_discard(struct content *content)
{
	content->digest = hash_append(0, content->held.data, content->held.size);
	content->base = content_end(content);
	content->discarded = true;
	buffer_free(&content->held);
}

bool content_continues(const struct content *content, const struct content *discarded)
{
	uint64_t size = content_end(discarded);

	return !content->base && content->held.size >= size &&
	       hash_append(0, content->held.data, (size_t)size) == discarded->digest;
}

uint64_t content_end(const struct content *content)
{
	return content->base + content->held.size;
}

bool content_read(const struct content *content, uint64_t offset, struct span *span)
{
	uint64_t end = content_end(content);

	*span = (struct span){ .data = "" };
	if (offset < content->base)
		return false;
	if (offset < end) {
		span->data = content->held.data + (offset - content->base);
		span->size = (size_t)(end - offset);
	}
	return true;
}
