/* The table of live files. A row is all that the daemon needs in order to offer one. */
#pragma once
#include "api/requests.h"
#include "cache/live_file.h"
#include "cache/lru.h"
#include "cache/sandbox.h"

/* The files that one request, or one series of pages, is for. */
struct batch {
	size_t count;
	struct lru_item *files[SAMPLES_PER_BATCH];
};

struct live_kind {
	struct live_file file;
	enum route route;
	struct request *(*ask)(struct e2b *api, const struct batch *batch, struct handler handler,
			       nanos now);
	/* Appends to @text, and tells whether the file is complete. @sandbox may be NULL. */
	bool (*take)(struct lru_item *file, const struct sandbox *sandbox, cJSON *body,
		     struct buffer *text);
	void (*begin)(struct lru_item *file); /* before a fetch's first request; may be NULL */
	nanos lifetime;			      /* 0 for ttl */
	/* One request serves many running sandboxes. For any other, the file is an empty object. */
	bool batched;
};

/* The row for @kind; NULL past the last. */
const struct live_kind *live_kind(unsigned kind);
