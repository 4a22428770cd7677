/* Merges the pages of the events routes into one text, whole and without repeats.
 *
 * The routes list the newest first and page by offset, so each new event shifts every page. We ask
 * for several overlapping pages at once, and a page counts only when it shares an event with those
 * that already reach down from the newest. Where a shift has left a gap, the next round of
 * requests begins. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <time.h>

#include "base/buffer.h"
#include "records/history_filter.h"

#define EVENTS_PER_PAGE 100
#define HISTORY_FIRST_EVENTS 10000
/* With more new events than this, a fetch gives up on reaching those that it knows. */
#define HISTORY_MOST_NEW_EVENTS 50000

struct history_page {
	const cJSON *events; /* an array */
	size_t offset;
	struct timespec now;		     /* by the service's clock */
	const struct history_filter *filter; /* NULL to show all */
};

struct history_merge;

struct history_merge *history_merge_new(void);
/* NULL is fine. */
void history_merge_free(struct history_merge *merge);

/* Begins a fetch, whatever became of the last. */
void history_merge_begin(struct history_merge *merge);
/* Gives the offset of a page to ask for. False if there is none until the others have come. */
bool history_merge_next_page(struct history_merge *merge, size_t *offset);
/* Takes one of those pages, in any order, and returns
 * - PENDING if the fetch goes on;
 * - 0 if it is complete, with the new lines appended to @out, oldest first;
 * - ESTALE if it is complete, but the lines begin a new file as too many events lie between;
 * - EIO if the pages do not join up. */
int history_merge_take_page(struct history_merge *merge, const struct history_page *page,
			    struct buffer *out);
/* Roughly the memory that it holds between fetches. */
size_t history_merge_size(const struct history_merge *merge);
