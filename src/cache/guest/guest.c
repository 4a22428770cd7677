#include "cache/guest/guest.h"

#include <stdlib.h>
#include <string.h>

/* Old listings still tell how a sandbox is being read, and failures when to try it again. */
#define MEMORY (60 * SECOND)

struct guest *guest_new(struct fleet *fleet, struct item_pool *pool, const char *id)
{
	struct guest *guest = xzalloc(sizeof(*guest) + strlen(id) + 1);

	memcpy(guest->id, id, strlen(id) + 1);
	permit_init(&guest->permit, fleet, guest->id);
	guest->items = (struct items){ pool, .envd = &guest->permit.envd };
	return guest;
}

void guest_free(struct guest *guest)
{
	items_clear(&guest->items);
	permit_destroy(&guest->permit);
	free(guest);
}

int guest_enter(struct guest *guest, struct demand *demand)
{
	if (!guest->stops)
		return permit_demand(&guest->permit, demand);
	/* No reply need come between the end of the stop and the next attempt. */
	demand->wake = MIN(demand->wake, demand->now + SHORTEST_LEASE);
	return PENDING;
}

/* If not, it can neither send nor serve anything before a new detail has come. */
static bool is_active(const struct guest *guest, nanos now)
{
	return guest->items.fetching || permit_is_fresh(&guest->permit, now);
}

/* Files can differ after a resume, so a new run starts with nothing cached. */
void guest_enforce_permit(struct guest *guest, nanos now)
{
	if (!is_active(guest, now))
		return;
	if (!permit_enforce(&guest->permit, guest->items.fetching > 0, now) ||
	    guest->run != guest->permit.run)
		items_clear(&guest->items);
	guest->run = guest->permit.run;
}

bool guest_is_idle(const struct guest *guest, nanos now)
{
	bool remembers = !LIST_EMPTY(&guest->items.all) || guest->permit.freshness.failures;

	return !is_active(guest, now) && !guest->permit.request && !guest->stops &&
	       !guest->guesses && (!remembers || now - guest->used > MEMORY);
}
