/* The sandboxes whose files are being read. Every demand passes the sandbox's access check here
 * before it can lead to a request. */
#pragma once
#include "fs/file.h"
#include "fs/prefetches.h"

/* It must not move once initialised. */
struct guests {
	struct fleet *fleet;
	struct map by_id;
	LIST_HEAD(, guest) all;
	struct prefetches prefetches;
	struct item_pool pool;
	struct buffer bytes; /* of the latest read */
	struct activity activity;
	nanos reported; /* when a fault last went to the health record */
};

/* @fleet must outlive @guests. */
void guests_init(struct guests *guests, struct fleet *fleet);
void guests_destroy(struct guests *guests);
/* Call the first just before each queue_run(), and the second just after it. */
void guests_prepare(struct guests *guests, nanos now);
void guests_run(struct guests *guests, nanos now);

int guests_find(struct guests *guests, struct guest_path where, struct demand *demand,
		struct guest_entry *found);
int guests_list(struct guests *guests, struct guest_path where, struct demand *demand,
		struct envd_listing **listing);
int guests_stat(struct guests *guests, struct guest_path where, struct guest_reader *reader,
		bool about_to_read, struct demand *demand);
int guests_read(struct guests *guests, struct guest_path where, struct guest_reader *reader,
		uint64_t offset, size_t size, struct demand *demand, struct span *span);
void guests_prefetch(struct guests *guests, struct guest_path where, bool bytes, nanos now);
