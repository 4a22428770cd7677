/* Merges the log route's pages into one text without repeats. The route's cursor counts
 * milliseconds, but entries have nanosecond times and no IDs. So pages must overlap, and an entry
 * is recognised by its content. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define LOG_FIRST_ENTRIES 10000

struct log_merge;

struct log_merge *log_merge_new(void);
/* NULL is fine. */
void log_merge_free(struct log_merge *merge);

/* Begins a fetch, whatever became of the last. The first goes back from the newest entry; later
 * ones go forward from a little before it, for entries that arrive late. */
void log_merge_begin(struct log_merge *merge);
/* The page to ask for. *@cursor may be ANY_TIME. */
void log_merge_next_page(const struct log_merge *merge, bool *forward, int64_t *cursor);
/* Takes that page, appends to @out the lines that are ready, and tells if the fetch is complete. */
bool log_merge_take_page(struct log_merge *merge, const cJSON *entries, struct buffer *out);
/* Roughly the memory that it holds between fetches. */
size_t log_merge_size(const struct log_merge *merge);
