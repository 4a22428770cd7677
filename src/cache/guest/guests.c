#include "cache/guest/guests.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cache/guest/lookup.h"
#include "cache/guest/permit.h"
#include "cache/guest/reader.h"
#include "cache/guest/siblings.h"

/* A sandbox that nobody has looked into for this long is forgotten, with its token. */
#define IDLE_LIMIT (60 * SECOND)
/* For this long a fault stays in status.json, even though other reads work. */
#define FAULT_MEMORY (5 * SECOND)
#define MOST_GUESSES 256

struct guest {
	LIST_ENTRY(guest) link;
	struct permit permit;
	struct items items;
	struct siblings siblings;
	uint64_t run; /* that the items are from */
	unsigned stops;
	nanos used;
	char id[];
};

/* A path that is fetched ahead, step by step: the permit, then the entry, then perhaps bytes. */
struct guess {
	LIST_ENTRY(guess) link;
	struct guest *guest;
	struct demand demand;
	bool bytes;
	char path[];
};

void guests_init(struct guests *guests, struct fleet *fleet)
{
	*guests = (struct guests){ .fleet = fleet };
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
		guest = xzalloc(sizeof(*guest) + strlen(id) + 1);
		memcpy(guest->id, id, strlen(id) + 1);
		permit_init(&guest->permit, guests->fleet, guest->id);
		guest->items = (struct items){ &guests->pool, .envd = &guest->permit.envd };
		map_add(&guests->by_id, hash_string(id), guest);
		LIST_INSERT_HEAD(&guests->all, guest, link);
	}
	guest->used = now;
	return guest;
}

static void forget(struct guests *guests, struct guest *guest)
{
	items_clear(&guest->items);
	permit_destroy(&guest->permit);
	map_remove(&guests->by_id, hash_string(guest->id), guest);
	LIST_REMOVE(guest, link);
	free(guest);
}

/* Files can differ after a resume, so a new run starts with nothing cached. */
static void enforce_permit(struct guest *guest, nanos now)
{
	if (!permit_enforce(&guest->permit, guest->items.fetching > 0, now) ||
	    guest->run != guest->permit.run)
		items_clear(&guest->items);
	guest->run = guest->permit.run;
}

void guests_prepare(struct guests *guests, nanos now)
{
	item_pool_trim(&guests->pool);
	for (struct guest *guest = LIST_FIRST(&guests->all), *next; guest; guest = next) {
		next = LIST_NEXT(guest, link);
		if (now - guest->used > IDLE_LIMIT && !guest->stops && !guests->guess_count &&
		    !guest->items.fetching && !guest->permit.request)
			forget(guests, guest);
		else
			enforce_permit(guest, now);
	}
}

void guests_stop(struct guests *guests, const char *id, nanos now)
{
	struct guest *guest = use(guests, id, now);

	guest->stops++;
	items_clear(&guest->items);
}

void guests_lift_stop(struct guests *guests, const char *id, nanos now)
{
	struct guest *guest = use(guests, id, now);

	guest->stops--;
	permit_revoke(&guest->permit, now);
}

static int enter(struct guest *guest, struct demand *demand)
{
	if (!guest->stops)
		return permit_demand(&guest->permit, demand);
	demand->wake = MIN(demand->wake, demand->now + SHORTEST_LEASE);
	return PENDING;
}

/* Passes @answer on, and has its cause logged. A paused or ended sandbox is not a fault. */
static int conclude(struct guests *guests, const struct guest *guest, int answer, nanos now)
{
	const struct fault *refusal = &guest->permit.fault, *failure = &guest->items.fault;
	struct fault fault = *refusal;

	if (!answer && now - guests->reported >= FAULT_MEMORY)
		health_clear(guests->fleet->health, ACTIVITY_GUEST);
	if (answer <= 0 || answer == EHOSTDOWN || answer == ESTALE || answer == ENOTDIR)
		return answer;
	if (!refusal->code)
		fault_set(&fault, failure->code, "%s/fs: %s", guest->id, failure->message);
	if (fault.code == answer) {
		health_report(guests->fleet->health, ACTIVITY_GUEST, &fault);
		guests->reported = now;
	}
	return answer;
}

int guests_find(struct guests *guests, struct guest_path where, struct demand *demand,
		struct guest_entry *found)
{
	struct guest *guest = use(guests, where.id, demand->now);
	int answer = enter(guest, demand);

	if (!answer && *where.path)
		answer = lookup_entry(&guest->items, where.path, LONG_AGO, demand, found);
	return conclude(guests, guest, answer, demand->now);
}

int guests_list(struct guests *guests, struct guest_path where, struct demand *demand,
		struct envd_listing **listing)
{
	struct guest *guest = use(guests, where.id, demand->now);
	int answer = enter(guest, demand);

	if (!answer)
		answer = lookup_listing(&guest->items, where.path, demand, listing);
	return conclude(guests, guest, answer, demand->now);
}

int guests_stat(struct guests *guests, struct guest_path where, struct guest_reader *reader,
		bool about_to_read, struct demand *demand)
{
	struct guest *guest = use(guests, where.id, demand->now);
	int answer = enter(guest, demand);

	if (!answer)
		answer = reader_stat(reader, &guest->items, where.path, about_to_read, demand);
	return conclude(guests, guest, answer, demand->now);
}

int guests_read(struct guests *guests, struct guest_path where, struct guest_reader *reader,
		uint64_t offset, size_t size, struct demand *demand, struct span *span)
{
	struct guest *guest = use(guests, where.id, demand->now);
	int answer = enter(guest, demand);
	bool is_first = !offset && !reader->planned && !reader->unsized;

	buffer_cut(&guests->bytes, 0);
	if (!answer)
		answer = reader_read(reader, &guest->items, where.path, offset, size, demand,
				     &guests->bytes);
	if (is_first && reader->planned)
		siblings_note_read(&guest->siblings, &guest->items, where.path, demand->now);
	*span = (struct span){ guests->bytes.data, guests->bytes.size };
	return conclude(guests, guest, answer, demand->now);
}

/* Takes @guess as far as it can go now, and tells whether that is its end. */
static bool advance(struct guess *guess)
{
	struct guest *guest = guess->guest;
	struct demand *demand = &guess->demand;
	struct guest_entry found;
	int answer = enter(guest, demand);

	if (answer || guest->permit.wakeable || !*guess->path)
		return answer != PENDING || !*guess->path;
	if (!lookup_prefetch(&guest->items, guess->path, demand->now))
		return !guess->bytes || !guest->items.fetching;
	if (guess->bytes && !lookup_entry(&guest->items, guess->path, LONG_AGO, demand, &found))
		reader_prefetch(&guest->items, guess->path, found.entry, demand->now);
	return true;
}

static void end_guess(struct guests *guests, struct guess *guess)
{
	guests->guess_count--;
	LIST_REMOVE(guess, link);
	free(guess);
}

void guests_prefetch(struct guests *guests, struct guest_path where, bool bytes, nanos now)
{
	const struct fleet *fleet = guests->fleet;
	size_t size = strlen(where.path) + 1;

	if (guests->guess_count >= MOST_GUESSES || fleet->freshness.failures ||
	    throttle_is_scarce(&fleet->api->lanes[ROUTE_DETAIL].throttle, now))
		return;
	struct guess *guess = xmalloc(sizeof(*guess) + size);

	*guess = (struct guess){ .guest = use(guests, where.id, now), demand_new(now, now), bytes };
	memcpy(guess->path, where.path, size);
	LIST_INSERT_HEAD(&guests->guesses, guess, link);
	guests->guess_count++;
	if (advance(guess))
		end_guess(guests, guess);
}

void guests_run(struct guests *guests, nanos now)
{
	struct guest *guest;

	LIST_FOREACH (guest, &guests->all, link)
		enforce_permit(guest, now);
	for (struct guess *guess = LIST_FIRST(&guests->guesses), *next; guess; guess = next) {
		next = LIST_NEXT(guess, link);
		demand_repeat(&guess->demand, now);
		if (advance(guess))
			end_guess(guests, guess);
	}
}

void guests_destroy(struct guests *guests)
{
	for (struct guess *guess = LIST_FIRST(&guests->guesses), *next; guess; guess = next) {
		next = LIST_NEXT(guess, link);
		free(guess);
	}
	for (struct guest *guest = LIST_FIRST(&guests->all), *next; guest; guest = next) {
		next = LIST_NEXT(guest, link);
		forget(guests, guest);
	}
	map_free(&guests->by_id);
	item_pool_destroy(&guests->pool);
	buffer_free(&guests->bytes);
}
