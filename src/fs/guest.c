#include "fs/guest.h"

#include <stdlib.h>
#include <string.h>

/* An unused guest is kept this long. Its old listings show how it is being read, and its failures
 * say when to try it again. */
#define KEPT_FOR (60 * SECOND)

struct guest *guest_new(struct fleet *fleet, struct item_pool *pool, const char *id)
{
	struct guest *guest = xzalloc(sizeof(*guest) + strlen(id) + 1);

	memcpy(guest->id, id, strlen(id) + 1);
	access_init(&guest->access, fleet, guest->id);
	guest->items = (struct items){ pool, .envd = &guest->access.envd };
	return guest;
}

void guest_free(struct guest *guest)
{
	items_clear(&guest->items);
	access_destroy(&guest->access);
	free(guest);
}

int guest_enter(struct guest *guest, struct demand *demand)
{
	if (!guest->access.detail->stops)
		return access_demand(&guest->access, demand);
	/* We poll, because a stop can end without a reply that would wake us. */
	demand->wake = MIN(demand->wake, demand->now + SHORTEST_LEASE);
	return PENDING;
}

/* An inactive guest can neither send nor serve anything before a new detail has come. */
static bool is_active(const struct guest *guest, nanos now)
{
	return guest->items.fetching || access_is_fresh(&guest->access, now);
}

/* Files can differ after a resume, so a new run starts with nothing cached. */
void guest_enforce_access(struct guest *guest, nanos now)
{
	if (guest->access.detail->stops)
		items_clear(&guest->items);
	if (!is_active(guest, now)) {
		envd_close(&guest->access.envd);
		return;
	}
	if (!access_enforce(&guest->access, guest->items.fetching > 0, now) ||
	    guest->run != guest->access.run)
		items_clear(&guest->items);
	guest->run = guest->access.run;
}

bool guest_is_idle(const struct guest *guest, nanos now)
{
	bool remembers = !LIST_EMPTY(&guest->items.all);

	return !is_active(guest, now) && !guest->access.detail->resource.freshness.busy &&
	       !guest->prefetches && (!remembers || now - guest->used > KEPT_FOR);
}
