/* Reads a log, oldest entry first, as a journal of one line for each entry.
 *
 * A log route's cursor counts milliseconds, but entries have nanosecond times and no IDs. So pages
 * overlap, and an entry is recognised by its content. The overlap also tells the end of a log from
 * the empty page that the service sends when its log store fails. */
#pragma once
#include "base/alloc.h"
#include "records/journal.h"

/* The members are private. */
struct log {
	struct journal journal;
	VECTOR(struct log_entry) known; /* oldest first */
	unsigned page;			/* counts the pages that have been taken */
	int64_t cursor;			/* in milliseconds; INT64_MIN for none */
	bool backward; /* the cursor's millisecond fills a page, so the next reads it from its end
			*/
};

/* The path of a log is .prefix, the resource's key and .suffix. Its entries are the member "logs"
 * of the reply. */
struct log_type {
	struct journal_type journal;
	int page_size; /* the most that the route allows */
	const char *prefix, *suffix;
};

#define LOG_TYPE(route, page_size, prefix, suffix)                                                 \
	{                                                                                          \
		{ JOURNAL_RESOURCE(struct log, route),                                             \
		  log_begin_pass,                                                                  \
		  log_plan_round,                                                                  \
		  log_take_round,                                                                  \
		  log_release,                                                                     \
		  .header = NULL },                                                                \
			(page_size), (prefix), (suffix)                                            \
	}
void log_begin_pass(struct journal *journal, int64_t now);
size_t log_plan_round(const struct journal *journal, char *paths[JOURNAL_WIDEST_ROUND]);
int log_take_round(struct journal *journal, cJSON *const bodies[], int64_t now,
		   struct fault *fault);
void log_release(struct journal *journal);

/* Its key is a sandbox's ID. */
extern const struct log_type sandbox_log;
