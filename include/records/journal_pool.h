/* Logs, histories and runs.tsv can each take hundreds of MiB, so they share one pool with a strict
 * limit. Other pools spare what was used lately, whatever its size. This one drops whatever is not
 * being fetched, and those who have it open then get ESTALE. */
#pragma once
#include "cache/cache.h"

#define JOURNAL_POOL_LIMIT ((size_t)512 << 20)
/* The size of one file. */
#define JOURNAL_MOST_BYTES ((size_t)256 << 20)
/* A file counts as followed for this long after a reader such as tail -f has polled it. */
#define JOURNAL_FOLLOWED_FOR (60 * SECOND)

/* Brings @pool back within its limit. It fails with ENOMEM if what is pinned needs more. */
bool journal_pool_make_room(struct pool *pool, struct fault *fault, nanos now);

/* Takes over @text as the newest version of runs.tsv, and lends it as *@content. Older versions
 * stay in @pool for as long as a reader has them. It fails as journal_pool_make_room() does. */
bool journal_pool_keep_table(struct pool *pool, struct buffer *text, struct content **content,
			     struct fault *fault, nanos now);
