/* The table of live files. A row and its functions are all that the daemon needs to offer one. */
#pragma once
#include "api/routes.h"
#include "cache/lru.h"
#include "fleet/listing.h"
#include "records/history_filter.h"
#include "records/live_file.h"

/* The most sandboxes that one request can ask about. */
#define LARGEST_BATCH 100

/* When several fail, status.json names the failure of the first. */
enum {
	LIVE_LOGS,
	LIVE_DETAIL,
	LIVE_LATEST_SAMPLE,
	LIVE_SAMPLES,
	LIVE_HISTORY,
	LIVE_TEAM_HISTORY,
	LIVE_KIND_COUNT,
};

/* The files that one fetch is for. */
struct batch {
	size_t count;
	struct lru_item *files[LARGEST_BATCH];
};

/* The reply to one request of a fetch, and what is needed to read it. All is on loan. */
struct live_page {
	cJSON *body;
	size_t offset; /* as .next_path() gave it */
	struct timespec service_time;
	const struct listing *listing;
	struct history_filter *filter;
};

struct live_kind {
	struct live_file file;
	/* Appends the path of the next request. False if there is none until more replies come. */
	bool (*next_path)(const struct batch *batch, struct buffer *path, size_t *offset);
	/* Appends what is ready to @text. Returns 0 if the file is complete, PENDING if it needs
	 * more pages, or an errno with @fault filled in. */
	int (*take)(struct lru_item *file, const struct live_page *page, struct buffer *text,
		    struct fault *fault);
	/* Called before a fetch's first request. May be NULL. */
	void (*begin)(struct lru_item *file, struct timespec service_time);
	nanos lifetime; /* 0 for ttl */
	enum route route;
	bool parallel; /* a fetch has several requests in flight */
	/* One request serves many running sandboxes. For any other, the file is an empty object. */
	bool batched;
};

extern const struct live_kind live_kinds[LIVE_KIND_COUNT];
