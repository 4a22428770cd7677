/* Remembers the sandboxes that have ended. The service has no row for them any more, but it keeps
 * their logs and events for a week, and people look for those just when a sandbox has vanished. */
#pragma once
#include "fleet/listing.h"

#define MOST_GONE 1000

/* Others may read the listings. The state of each sandbox in them is "gone", and it changed when
 * the sandbox ended. */
struct gone {
	struct listing *seen;	  /* the last versions of those that we saw end */
	struct listing *recalled; /* those that were asked for by ID; they have no other field */
	nanos additions;	  /* a count, which each sandbox takes as its .seen */
};

void gone_init(struct gone *gone);
void gone_destroy(struct gone *gone);

/* Each of these adds a sandbox that ended at @time, and drops the oldest beyond MOST_GONE. */
void gone_add_seen(struct gone *gone, const struct sandbox *last, struct timespec time);
void gone_add_recalled(struct gone *gone, const char *id, struct timespec time);
/* For a sandbox that exists after all. */
void gone_remove(struct gone *gone, const char *id);
/* Lends the sandbox @id from either listing, or gives NULL. */
struct sandbox *gone_find(const struct gone *gone, const char *id);
