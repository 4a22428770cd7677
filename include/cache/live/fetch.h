/* One fetch of a live file, or of a batch of them: sends its requests, hands the replies to the
 * file's kind, and records how it went. */
#pragma once
#include "cache/live/live.h"

/* For this long, a missing route is not asked for again, and one file's error stays in status.json
 * even though other files work. */
#define ROUTE_MEMORY (5 * SECOND)

/* It is in live->fetches until it ends by itself. Others may read .kind and .batch. */
struct fetch {
	TAILQ_ENTRY(fetch) link;
	struct live *live;
	unsigned kind;
	struct batch batch;
	LIST_HEAD(, asking) askings;
};

/* None of the files in @batch may be busy. */
void fetch_start(struct live *live, unsigned kind, const struct batch *batch, nanos now);
/* Cancels the requests of @fetch. Its files stay busy. */
void fetch_free(struct fetch *fetch);
