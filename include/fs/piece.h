/* A piece is the one stretch of its bytes that an open file keeps for itself: the first bytes, the
 * bytes that came when it last grew, or all of a small file. Reading these costs no request.
 *
 * A piece counts against the budget of fs/open_memory.h. Unless it is pinned, it may be emptied
 * whenever any open file needs memory. */
#pragma once
#include "fs/remote.h"

/* All zeroes is an empty piece. It must not move while it has bytes. */
struct piece {
	struct open_memory *memory;
	struct envd_result result;
	struct holding holding;
	bool is_pinned;
};

/* Lends what @result has of the file from @offset on, which may be nothing. */
struct span result_bytes_at(const struct envd_result *result, uint64_t offset);

/* Makes the piece share the bytes of @result, in place of those that it had. */
void piece_keep(struct piece *piece, struct remote *remote, const struct envd_result *result,
		nanos now);
/* The same, for bytes that could not be fetched again. Returns 0, or ENOMEM with the cause in the
 * remote's fault. */
int piece_pin(struct piece *piece, struct remote *remote, const struct envd_result *result);
void piece_empty(struct piece *piece);

/* Lends the piece's bytes from @offset on, which may be none, and counts that as a use. */
struct span piece_read(struct piece *piece, uint64_t offset, nanos now);
