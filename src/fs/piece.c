#include "fs/piece.h"

#include <errno.h>

struct span result_bytes_at(const struct envd_result *result, uint64_t offset)
{
	struct span bytes = { .data = "" };

	if (result->content && offset >= result->offset)
		content_read(result->content, offset - result->offset, &bytes);
	return bytes;
}

static size_t memory_of(const struct envd_result *result)
{
	return result->content->held.capacity;
}

static void share_bytes(struct piece *piece, struct remote *remote,
			const struct envd_result *result)
{
	piece->memory = &remote->remotes->open_memory;
	piece->result = *result;
	content_ref(result->content);
}

static void give_up(void *piece, const char *reason)
{
	(void)reason;
	piece_empty(piece);
}

void piece_keep(struct piece *piece, struct remote *remote, const struct envd_result *result,
		nanos now)
{
	piece_empty(piece);
	share_bytes(piece, remote, result);
	piece->holding =
		(struct holding){ .size = memory_of(result), .give_up = give_up, .owner = piece };
	open_memory_add(piece->memory, &piece->holding, now);
}

int piece_pin(struct piece *piece, struct remote *remote, const struct envd_result *result)
{
	piece_empty(piece);
	if (!open_memory_reserve(&remote->remotes->open_memory, RESERVED_FOR_BYTES,
				 memory_of(result), &remote->fault))
		return ENOMEM;
	share_bytes(piece, remote, result);
	piece->is_pinned = true;
	return 0;
}

void piece_empty(struct piece *piece)
{
	if (!piece->result.content)
		return;
	if (piece->is_pinned)
		open_memory_unreserve(piece->memory, RESERVED_FOR_BYTES, memory_of(&piece->result));
	else
		open_memory_remove(piece->memory, &piece->holding);
	envd_result_free(&piece->result);
	piece->is_pinned = false;
}

struct span piece_read(struct piece *piece, uint64_t offset, nanos now)
{
	struct span bytes = result_bytes_at(&piece->result, offset);

	if (bytes.size && !piece->is_pinned)
		open_memory_touch(piece->memory, &piece->holding, now);
	return bytes;
}
