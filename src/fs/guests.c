#include "fs/guests.h"

#include <errno.h>
#include <string.h>

#include "fs/lookup.h"
#include "fs/reader.h"

/* For this long a fault stays in status.json, even though other reads work. */
#define FAULT_MEMORY (5 * SECOND)

void guests_init(struct guests *guests, struct fleet *fleet)
{
	*guests = (struct guests){ .fleet = fleet };
	health_add(&fleet->cache->health, &guests->activity);
	item_pool_init(&guests->pool, fleet->config->ttl);
}

static bool has_id(const void *guest, const void *id)
{
	return strcmp(((const struct guest *)guest)->id, id) == 0;
}

static struct guest *use(struct guests *guests, const char *id, nanos now)
{
	struct guest *guest = map_find(&guests->by_id, hash_string(id), has_id, id);

	if (!guest) {
		guest = guest_new(guests->fleet, &guests->pool, id);
		map_add(&guests->by_id, hash_string(id), guest);
		LIST_INSERT_HEAD(&guests->all, guest, link);
	}
	guest->used = now;
	return guest;
}

static void forget(struct guests *guests, struct guest *guest)
{
	map_remove(&guests->by_id, hash_string(guest->id), guest);
	LIST_REMOVE(guest, link);
	guest_free(guest);
}

void guests_prepare(struct guests *guests, nanos now)
{
	item_pool_trim(&guests->pool);
	for (struct guest *guest = LIST_FIRST(&guests->all), *next; guest; guest = next) {
		next = LIST_NEXT(guest, link);
		if (guest_is_idle(guest, now))
			forget(guests, guest);
		else
			guest_enforce_access(guest, now);
	}
}

/* Passes @answer on, and has its cause logged. A paused or ended sandbox is not a fault. */
static int report(struct guests *guests, const struct guest *guest, int answer, nanos now)
{
	const struct fault *refusal = &guest->access.fault, *failure = &guest->items.fault;
	struct fault fault = *refusal;

	if (!answer && now - guests->reported >= FAULT_MEMORY)
		health_clear(&guests->fleet->cache->health, &guests->activity);
	if (answer <= 0 || answer == EHOSTDOWN || answer == ESTALE || answer == ENOTDIR)
		return answer;
	if (!refusal->code)
		fault_set(&fault, failure->code, "%s/fs: %s", guest->id, failure->message);
	if (fault.code == answer) {
		health_report(&guests->fleet->cache->health, &guests->activity, &fault);
		guests->reported = now;
	}
	return answer;
}

int guests_find(struct guests *guests, struct guest_path where, struct demand *demand,
		struct guest_entry *found)
{
	struct guest *guest = use(guests, where.id, demand->now);
	int answer = guest_enter(guest, demand);

	if (!answer && *where.path)
		answer = lookup_entry(&guest->items, where.path, LONG_AGO, demand, found);
	return report(guests, guest, answer, demand->now);
}

int guests_list(struct guests *guests, struct guest_path where, struct demand *demand,
		struct envd_listing **listing)
{
	struct guest *guest = use(guests, where.id, demand->now);
	int answer = guest_enter(guest, demand);

	if (!answer)
		answer = lookup_listing(&guest->items, where.path, demand, listing);
	return report(guests, guest, answer, demand->now);
}

int guests_stat(struct guests *guests, struct guest_path where, struct guest_reader *reader,
		bool about_to_read, struct demand *demand)
{
	struct guest *guest = use(guests, where.id, demand->now);
	int answer = guest_enter(guest, demand);

	if (!answer)
		answer = reader_stat(reader, &guest->items, where.path, about_to_read, demand);
	return report(guests, guest, answer, demand->now);
}

int guests_read(struct guests *guests, struct guest_path where, struct guest_reader *reader,
		uint64_t offset, size_t size, struct demand *demand, struct span *span)
{
	struct guest *guest = use(guests, where.id, demand->now);
	int answer = guest_enter(guest, demand);
	bool is_first = !offset && !reader->planned && !reader->unsized;

	buffer_cut(&guests->bytes, 0);
	if (!answer)
		answer = reader_read(reader, &guest->items, where.path, offset, size, demand,
				     &guests->bytes);
	if (is_first && reader->planned)
		siblings_note_read(&guest->siblings, &guest->items, where.path, demand->now);
	*span = (struct span){ guests->bytes.data, guests->bytes.size };
	return report(guests, guest, answer, demand->now);
}

void guests_prefetch(struct guests *guests, struct guest_path where, bool bytes, nanos now)
{
	const struct fleet *fleet = guests->fleet;

	if (!fleet->running.freshness.failures &&
	    !throttle_is_scarce(e2b_throttle(fleet->api, &detail_route), now))
		prefetches_add(&guests->prefetches, use(guests, where.id, now), where.path, bytes,
			       now);
}

void guests_run(struct guests *guests, nanos now)
{
	struct guest *guest;

	LIST_FOREACH (guest, &guests->all, link)
		guest_enforce_access(guest, now);
	prefetches_run(&guests->prefetches, now);
}

void guests_destroy(struct guests *guests)
{
	prefetches_destroy(&guests->prefetches);
	for (struct guest *guest = LIST_FIRST(&guests->all), *next; guest; guest = next) {
		next = LIST_NEXT(guest, link);
		forget(guests, guest);
	}
	map_free(&guests->by_id);
	item_pool_destroy(&guests->pool);
	buffer_free(&guests->bytes);
}
