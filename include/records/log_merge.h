/* Merges the log route's pages into one text without repeats. The route's cursor counts
 * milliseconds, but entries have nanosecond times and no IDs. So pages must overlap, and an entry
 * is recognised by its content. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/buffer.h"

#define LOG_ENTRIES_PER_PAGE 1000
#define LOG_FIRST_ENTRIES 10000
#define NO_CURSOR INT64_MIN

struct log_merge;

struct log_merge *log_merge_new(void);
/* NULL is fine. */
void log_merge_free(struct log_merge *merge);

/* Begins a fetch, whatever became of the last. The first goes back from the newest entry; later
 * ones go forward from a little before it, for entries that arrive late. Here and below,
 * @now is by the service's clock. */
void log_merge_begin(struct log_merge *merge, struct timespec now);
/* The page to ask for. *@cursor is in milliseconds, or NO_CURSOR. */
void log_merge_next_page(const struct log_merge *merge, bool *forward, int64_t *cursor);
/* Takes that page, and appends to @out the lines that are ready. Returns 0 if the fetch is
 * complete, PENDING if it needs another page, or EIO if the page is empty though it overlaps the
 * last. */
int log_merge_take_page(struct log_merge *merge, const cJSON *entries, struct timespec now,
			struct buffer *out);
/* Roughly the memory that it holds between fetches. */
size_t log_merge_size(const struct log_merge *merge);
