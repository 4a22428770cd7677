/* One sandbox whose files are being read: whether it may be contacted, and what has been fetched
 * from it. */
#pragma once
#include "fs/access.h"
#include "fs/items.h"
#include "fs/siblings.h"

struct guest {
	LIST_ENTRY(guest) link;
	struct access access;
	struct items items;
	struct siblings siblings;
	uint64_t run;	     /* the run that the items came from */
	unsigned prefetches; /* how many point to it */
	nanos used;
	char id[];
};

/* @fleet and @pool must outlive the result, which the caller ends with guest_free(). */
struct guest *guest_new(struct fleet *fleet, struct item_pool *pool, const char *id);
void guest_free(struct guest *guest);

/* As access_demand(), but PENDING during a stop. Only after a 0 may its items be used. */
int guest_enter(struct guest *guest, struct demand *demand);
/* Holds back its requests, or drops them and its items, if it may not be contacted now. */
void guest_enforce_access(struct guest *guest, nanos now);
/* Whether it has nothing left that is worth keeping. */
bool guest_is_idle(const struct guest *guest, nanos now);
