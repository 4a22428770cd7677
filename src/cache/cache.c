#include "cache/cache.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "ctl/control.h"
#include "fleet/filter.h"
#include "fleet/fleet.h"
#include "fleet/probes.h"
#include "fleet/report.h"
#include "fs/guests.h"
#include "fs/reader.h"
#include "records/live.h"
#include "records/recall.h"

struct cache {
	struct health health;
	struct fleet fleet;
	struct upkeep upkeep;
	struct probes probes;
	struct gone gone;
	struct live live;
	struct recall recall;
	struct guests guests;
	struct control control;
};

static void on_gone(void *gone, struct sandbox *last)
{
	gone_add_seen(gone, last, timestamp_now());
}

struct cache *cache_new(struct e2b *api)
{
	struct cache *cache = xzalloc(sizeof(*cache));

	fleet_init(&cache->fleet, api, &cache->health);
	upkeep_init(&cache->upkeep, &cache->fleet);
	cache->probes.fleet = &cache->fleet;
	gone_init(&cache->gone);
	cache->fleet.store.on_gone = on_gone;
	cache->fleet.store.context = &cache->gone;
	live_init(&cache->live, &cache->fleet, &cache->gone);
	cache->recall.live = &cache->live;
	guests_init(&cache->guests, &cache->fleet);
	control_init(&cache->control, &cache->fleet, &cache->guests);
	return cache;
}

void cache_free(struct cache *cache)
{
	if (!cache)
		return;
	control_destroy(&cache->control);
	guests_destroy(&cache->guests);
	live_destroy(&cache->live);
	gone_destroy(&cache->gone);
	probes_destroy(&cache->probes);
	upkeep_destroy(&cache->upkeep);
	fleet_destroy(&cache->fleet);
	free(cache);
}

/* A 429 that a retry outlasts fails nothing, but it is why the data is old meanwhile. */
static void watch_rate_limit(struct cache *cache)
{
	struct fault fault;

	if (!fleet_is_refused(&cache->upkeep)) {
		health_clear(&cache->health, ACTIVITY_RATE_LIMIT);
	} else if (!cache->health.faults[ACTIVITY_RATE_LIMIT].code) {
		throttle_explain(&fault, "the API");
		health_report(&cache->health, ACTIVITY_RATE_LIMIT, &fault);
	}
}

nanos cache_run(struct cache *cache, nanos now)
{
	struct fleet *fleet = &cache->fleet;

	/* Before the replies, so that a reader gets its file before that can be dropped. */
	lru_trim(&cache->live.lru);
	guests_prepare(&cache->guests, now);
	queue_run(fleet->api->queue, now);
	guests_run(&cache->guests, now);
	watch_rate_limit(cache);
	gone_exclude(&cache->gone, fleet->store.kept);
	return upkeep_run(&cache->upkeep, now);
}

int cache_check_access(const struct cache *cache, struct fault *fault)
{
	return fleet_access(&cache->fleet, fault);
}

void cache_start_logging(struct cache *cache)
{
	cache->health.logging = true;
}

void cache_read_all(struct cache *cache)
{
	upkeep_read_all(&cache->upkeep);
}

struct cache_status cache_status(const struct cache *cache, nanos now)
{
	const struct fleet *fleet = &cache->fleet;
	const struct fault *worst = health_worst(&cache->health);

	return (struct cache_status){
		.health = fleet_state(fleet, now),
		.error = worst ? worst->message : NULL,
		.api = fleet->server.version,
		.refreshed = fleet->refreshed,
		.skipped = fleet->running.skipped + fleet->paused.skipped,
		.loaded = fleet_progress(&cache->upkeep),
		.requests = fleet->api->service.sent,
		.sweep_period = fleet_sweep_period(fleet),
		.sweeping = cache->upkeep.sweep != NULL,
	};
}

int cache_demand(struct cache *cache, struct demand *demand)
{
	return fleet_demand(&cache->fleet, demand);
}

struct listing *cache_listing(const struct cache *cache)
{
	return cache->fleet.store.shown;
}

struct content *cache_events(const struct cache *cache)
{
	return cache->fleet.store.events;
}

bool cache_has(const struct cache *cache, const char *id)
{
	return listing_find(cache->fleet.store.shown, id) != NULL;
}

int cache_find(struct cache *cache, const char *id, struct demand *demand, struct sandbox **sandbox)
{
	*sandbox = listing_find(cache->fleet.store.shown, id);
	demand->running_only = *sandbox && !(*sandbox)->paused;
	int answer = fleet_demand(&cache->fleet, demand);

	if (!*sandbox)
		return answer && !store_knows_gone(&cache->fleet.store, id) ? answer : ENOENT;
	/* A sandbox that was just found by ID need not wait for the listing. */
	if (answer && demand->now - (*sandbox)->seen < cache->fleet.config->ttl) {
		demand->lease = SHORTEST_LEASE;
		return 0;
	}
	return answer;
}

int cache_discover(struct cache *cache, const char *id, struct demand *demand,
		   struct sandbox **sandbox)
{
	const struct freshness *freshness = &cache->fleet.running.freshness;
	int answer = cache_find(cache, id, demand, sandbox);

	if (!answer || demand->passive || !probes_would_ask(id) ||
	    store_knows_gone(&cache->fleet.store, id))
		return answer;
	if (*sandbox && probes_have_answered(&cache->probes, id, demand)) {
		demand->lease = SHORTEST_LEASE;
		return 0;
	}
	if (*sandbox)
		return answer;
	/* An old listing cannot tell that a sandbox does not exist. */
	if (freshness->failures && demand->now - freshness->fetched >= cache->fleet.config->ttl)
		return answer == PENDING ? PENDING : freshness->error;

	int probed = probes_demand(&cache->probes, id, demand);

	return probed == NOT_ASKED ? answer : probed ? probed : ENOENT;
}

struct listing *cache_gone_listing(const struct cache *cache)
{
	return cache->gone.seen;
}

struct sandbox *cache_find_gone(const struct cache *cache, const char *id)
{
	return gone_find(&cache->gone, id);
}

/* The filters judge an event by the sandboxes in the listing, so that has to come first. */
static int demand_filter_basis(struct cache *cache, struct demand *demand)
{
	return filter_may_hide_rows(&cache->fleet.config->filter) ? cache_demand(cache, demand) : 0;
}

int cache_discover_gone(struct cache *cache, const char *id, struct demand *demand)
{
	/* The listing says whether one that we know still exists, or has come back. */
	if (cache_knows(cache, id))
		return cache_demand(cache, demand);
	int answer = demand_filter_basis(cache, demand);

	return answer || demand->passive ? answer : recall_demand(&cache->recall, id, demand);
}

bool cache_knows(const struct cache *cache, const char *id)
{
	return cache_has(cache, id) || gone_find(&cache->gone, id);
}

const struct live_file *cache_live_file(unsigned kind)
{
	return kind < LIVE_KIND_COUNT ? &live_kinds[kind].file : NULL;
}

int cache_live_demand(struct cache *cache, unsigned kind, const char *id, bool following,
		      struct demand *demand, struct content **content)
{
	struct lru_item *file = lru_find(&cache->live.lru, kind, id);
	int answer = kind == LIVE_TEAM_HISTORY ? demand_filter_basis(cache, demand) : 0;

	if (answer)
		return answer;
	/* What was asked for before a command ended may not show its result. */
	if (file && file->freshness.asked < control_changed(&cache->control, id))
		file->freshness.fetched = LONG_AGO;
	return live_demand(&cache->live, kind, id, following, demand, content);
}

nanos cache_live_lifetime(const struct cache *cache, unsigned kind)
{
	return live_lifetime(&cache->live, kind);
}

void cache_live_prefetch(struct cache *cache, unsigned kind, const char *id, nanos now)
{
	live_prefetch(&cache->live, kind, id, now);
}

int cache_guest_find(struct cache *cache, struct guest_path where, struct demand *demand,
		     struct guest_entry *found)
{
	return guests_find(&cache->guests, where, demand, found);
}

int cache_guest_list(struct cache *cache, struct guest_path where, struct demand *demand,
		     struct envd_listing **listing)
{
	return guests_list(&cache->guests, where, demand, listing);
}

struct guest_reader cache_guest_open(const struct cache *cache, struct guest_path where,
				     const struct guest_entry *found, nanos now)
{
	return reader_new(found, where.path, cache->fleet.config->ttl, now);
}

int cache_guest_stat(struct cache *cache, struct guest_path where, struct guest_reader *reader,
		     bool about_to_read, struct demand *demand)
{
	return guests_stat(&cache->guests, where, reader, about_to_read, demand);
}

int cache_guest_read(struct cache *cache, struct guest_path where, struct guest_reader *reader,
		     uint64_t offset, size_t size, struct demand *demand, struct span *span)
{
	return guests_read(&cache->guests, where, reader, offset, size, demand, span);
}

void cache_guest_prefetch(struct cache *cache, struct guest_path where, bool bytes, nanos now)
{
	guests_prefetch(&cache->guests, where, bytes, now);
}

struct job *cache_command_submit(struct cache *cache, const struct job_request *request)
{
	return control_submit(&cache->control, request);
}

int cache_command_demand(struct job *job, struct demand *demand)
{
	return control_demand(job, demand);
}

void cache_command_release(struct job *job)
{
	control_release(job);
}

struct content *cache_command_outcome(const struct cache *cache, const char *id)
{
	return control_outcome(&cache->control, id);
}

bool cache_has_commands(const struct cache *cache)
{
	return !LIST_EMPTY(&cache->control.active);
}
