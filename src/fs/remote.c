#include "fs/remote.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "fleet/routes.h"

/* A sandbox can pause when it expires, and a request may be under way for this long. */
#define EXPIRY_MARGIN (10 * SECOND)
#define DAY_IN_SECONDS 86400
/* An unused remote keeps its pool for this long, or for ttl if that is longer. */
#define KEPT_FOR (20 * SECOND)
/* The remotes that hold more than the smallest share divide the total between them. */
#define TOTAL_MEMORY ((size_t)96 << 20)
#define SMALLEST_SHARE ((size_t)8 << 20)
#define LARGEST_SHARE ((size_t)32 << 20)
/* For this long a fault stays in status.json, even though other reads work. */
#define FAULT_MEMORY (5 * SECOND)
/* This is half of what E2B allows one address. */
#define BUDGET_REQUESTS 20000
#define BUDGET_WINDOW (60 * SECOND)

void remotes_init(struct remotes *remotes, struct fleet *fleet)
{
	*remotes = (struct remotes){
		.fleet = fleet,
		.budget = {
			.recipient = "sandboxes",
			.requests = BUDGET_REQUESTS,
			.window = BUDGET_WINDOW,
		},
	};
	open_memory_init(&remotes->open_memory);
	health_add(&fleet->cache->health, &remotes->activity);
}

static struct remote *add_remote(struct remotes *remotes, const char *id)
{
	const struct fleet *fleet = remotes->fleet;
	struct remote *remote = xzalloc(sizeof(*remote) + strlen(id) + 1);

	memcpy(remote->id, id, strlen(id) + 1);
	remote->remotes = remotes;
	remote->lifetime = MAX(fleet->config->ttl, MOMENT);
	envd_init(&remote->envd, fleet->api->queue, &remotes->budget, remote->id,
		  fleet->config->timeout);
	string_map_put(&remotes->by_id, id, remote);
	return remote;
}

struct remote *remote_get(struct remotes *remotes, const char *id)
{
	struct remote *remote = string_map_get(&remotes->by_id, id);

	if (!remote)
		remote = add_remote(remotes, id);
	return remote_ref(remote);
}

struct remote *remote_ref(struct remote *remote)
{
	remote->refs++;
	return remote;
}

void remote_unref(struct remote *remote)
{
	assert(remote->refs > 0);
	remote->refs--;
	if (remote->refs)
		return;
	string_map_remove(&remote->remotes->by_id, remote->id);
	envd_destroy(&remote->envd);
	map_free(&remote->generations);
	free(remote->file_nodes.items);
	free(remote->deferred.items);
	free(remote);
}

void remote_drop_deferred(struct remote *remote)
{
	while (remote->deferred.count)
		free((void *)remote->deferred.items[--remote->deferred.count].path);
}

static void begin_use(struct remote *remote)
{
	struct fleet *fleet = remote->remotes->fleet;

	remote_ref(remote);
	remote->detail = resource_use(&fleet->details, &detail_type, remote->id);
	remote->detail->resource.item.pins++;
	remote->detail->lane = &remote->envd.lane;
	remote->lost_time = queue_lost_time(fleet->api->queue);
	pool_init(&remote->pool, fleet->cache, LARGEST_SHARE, remote);
	LIST_INSERT_HEAD(&remote->remotes->in_use, remote, link);
}

static void end_use(struct remote *remote)
{
	LIST_REMOVE(remote, link);
	remote_drop_deferred(remote);
	pool_destroy(&remote->pool);
	remote->detail->lane = NULL;
	remote->detail->resource.item.pins--;
	remote->detail = NULL;
	remote_unref(remote);
}

void remotes_destroy(struct remotes *remotes)
{
	for (struct remote *remote = LIST_FIRST(&remotes->in_use), *next; remote; remote = next) {
		next = LIST_NEXT(remote, link);
		end_use(remote);
	}
	string_map_free(&remotes->by_id, NULL);
	open_memory_destroy(&remotes->open_memory);
}

static void empty_pool(struct remote *remote, const char *reason)
{
	if (!remote->pool.lru.cost)
		return;
	log_debug("%s/fs: what was fetched is dropped, as %s", remote->id, reason);
	pool_destroy(&remote->pool);
	pool_init(&remote->pool, remote->remotes->fleet->cache, LARGEST_SHARE, remote);
}

/* Returns when the sandbox comes within EXPIRY_MARGIN of its expiry. The seconds are bounded, so
 * that no date can overflow. */
static nanos near_expiry(const struct remote *remote, nanos now)
{
	struct timespec present = e2b_time(remote->remotes->fleet->api, now);
	struct timespec ends = remote->detail->ends;
	time_t seconds = MAX(ends.tv_sec - present.tv_sec, 0);
	nanos left = MIN(seconds, DAY_IN_SECONDS) * SECOND + ends.tv_nsec - present.tv_nsec;

	return now + left - EXPIRY_MARGIN;
}

static bool admit(struct remote *remote, struct fault *refusal)
{
	const struct config *config = remote->remotes->fleet->config;
	const struct detail *detail = remote->detail;
	const char *domain = detail->domain ? detail->domain : config->domain;

	if (!detail->exists)
		return fail(refusal, ESTALE, "the sandbox has ended");
	if (detail->mistaken)
		return fail(refusal, EIO,
			    "the API described another sandbox than the one asked for; check the "
			    "API's URL");
	if (!detail->running)
		return fail(refusal, EHOSTDOWN, "the sandbox is not running");
	if (detail->wakeable && !config->allow_wake)
		return fail(refusal, EPERM,
			    "fs/ stays closed for a sandbox that reading could wake: it has "
			    "auto-resume on, or the server does not say; to take that risk, mount "
			    "with allow_wake");
	return envd_locate(&remote->envd, config->sandbox_url, domain, detail->token, refusal);
}

/* Files can differ after a resume, so a new run starts with nothing cached. */
static void take_new_detail(struct remote *remote, nanos now)
{
	const struct detail *detail = remote->detail;
	bool is_new_run = memcmp(&remote->started, &detail->started, sizeof(remote->started)) != 0;

	remote->refusal.code = 0;
	admit(remote, &remote->refusal);
	remote->until = detail->wakeable ? near_expiry(remote, now) : FOREVER;
	remote->started = detail->started;
	if (is_new_run)
		empty_pool(remote, "the sandbox has begun a new run");
}

/* Returns 0 if the latest detail allows contact, or else an errno. */
static int judge(struct remote *remote, nanos now)
{
	nanos fetched = freshness_fetched(remote->detail->resource.freshness);

	if (remote->judged != fetched) {
		remote->judged = fetched;
		take_new_detail(remote, now);
	}
	if (remote->refusal.code)
		return remote->refusal.code;
	return now < remote->until ? 0 : EHOSTDOWN;
}

/* The listing can tell sooner than the next detail, and without a request for each sandbox. */
static bool is_listed_as_paused(const struct remote *remote)
{
	const struct listing *listing = remote->remotes->fleet->store.shown;
	const struct sandbox *sandbox = listing_find(listing, remote->id);

	return sandbox && sandbox->paused;
}

/* Returns how old the detail may get while the API fails. A request does no harm to a sandbox that
 * cannot be woken, even if it has paused. But access ends as soon as the API refuses the key. */
static nanos detail_max_stale(const struct remote *remote)
{
	const struct detail *detail = remote->detail;
	bool is_denied = freshness_error(detail->resource.freshness) == EACCES;

	if (!detail->exists || !detail->running || detail->wakeable || is_denied)
		return 0;
	return remote->remotes->fleet->config->max_stale;
}

static bool has_usable_detail(const struct remote *remote, nanos now)
{
	const struct freshness *freshness = remote->detail->resource.freshness;
	nanos age = now - freshness_fetched(freshness);

	return freshness_is_fresh(freshness, remote->lifetime, now) ||
	       age < detail_max_stale(remote);
}

/* A new detail tells a pause, which fails at once, from a snapshot, which is waited out. If the
 * sandbox can be woken, no request is tried again without one. */
static void doubt_detail_after_failure(struct remote *remote, nanos now)
{
	struct envd *envd = &remote->envd;
	nanos lost_time = queue_lost_time(envd->queue);

	/* The queue drops its transfers after a suspend, without learning how they have ended. */
	if (lost_time != remote->lost_time)
		envd->has_failed = true;
	remote->lost_time = lost_time;
	if (envd->unreached || (envd->has_failed && remote->detail->wakeable))
		freshness_make_stale(remote->detail->resource.freshness, now);
	envd->unreached = false;
	envd->has_failed = false;
}

/* Returns why the sandbox is known to be out of reach, or NULL. */
static const char *reason_to_stay_away(struct remote *remote, nanos now)
{
	if (remote->detail->stops)
		return "a command is stopping the sandbox";
	if (is_listed_as_paused(remote))
		return "the sandbox is listed as paused";
	if (has_usable_detail(remote, now) && judge(remote, now) != 0)
		return "its detail rules out contact";
	return NULL;
}

static void enforce(struct remote *remote, nanos now)
{
	struct detail *detail = remote->detail;

	doubt_detail_after_failure(remote, now);
	const char *reason = reason_to_stay_away(remote, now);

	if (reason)
		empty_pool(remote, reason);
	if (is_listed_as_paused(remote) && detail->running && has_usable_detail(remote, now))
		resource_invalidate(&detail->resource, now);
	remote->envd.lane.closed = reason || !has_usable_detail(remote, now);
}

static size_t memory_share(const struct remotes *remotes)
{
	const struct remote *remote;
	size_t large = 0;

	LIST_FOREACH (remote, &remotes->in_use, link)
		if (remote->pool.lru.cost > SMALLEST_SHARE / 2)
			large++;
	size_t share = TOTAL_MEMORY / MAX(large, 1);

	share = MIN(share, LARGEST_SHARE);
	return MAX(share, SMALLEST_SHARE);
}

nanos remotes_enforce(struct remotes *remotes, nanos now)
{
	size_t share = memory_share(remotes);
	nanos wake = open_memory_end_idle_streams(&remotes->open_memory, now);
	struct remote *next;

	for (struct remote *remote = LIST_FIRST(&remotes->in_use); remote; remote = next) {
		nanos kept_until = remote->used + MAX(KEPT_FOR, remote->lifetime);

		next = LIST_NEXT(remote, link);
		if (now >= kept_until) {
			end_use(remote);
			continue;
		}
		enforce(remote, now);
		remote->pool.lru.limit = share;
		wake = MIN(wake, kept_until);
	}
	return wake;
}

static int demand_detail(struct remote *remote, struct demand *demand)
{
	const struct fleet *fleet = remote->remotes->fleet;
	const struct throttle *throttle = e2b_throttle(fleet->api, &detail_route);
	bool has_rate_to_spare = throttle_send_time(throttle, true) <= demand->now;
	struct policy policy = {
		.ttl = fleet->config->ttl,
		.max_stale = detail_max_stale(remote),
		.ahead = has_rate_to_spare && !remote->refusal.code,
		.held = throttle_is_closed(throttle, demand->now),
	};
	int answer = resource_demand(&remote->detail->resource, &policy, demand);

	/* A reader that has waited long may go on with a detail that is older than ttl by now. Its
	 * requests need a newer one, so that is fetched as for a new reader. */
	if (!answer && demand->repeated && !demand->passive) {
		struct demand for_requests = demand_new(demand->now, demand->now);

		resource_demand(&remote->detail->resource, &policy, &for_requests);
	}
	return answer;
}

/* The listing is brought up to date first, in case the sandbox has been resumed. */
static int refuse_as_paused(struct remote *remote, struct demand *demand)
{
	struct sandbox *sandbox;
	int answer = fleet_find(remote->remotes->fleet, remote->id, demand, &sandbox);

	return answer ? answer : EHOSTDOWN;
}

int remote_enter(struct remote *remote, struct demand *demand)
{
	if (is_listed_as_paused(remote))
		return refuse_as_paused(remote, demand);
	if (!remote->detail)
		begin_use(remote);
	remote->used = demand->now;
	if (!demand->passive)
		pool_note_read(&remote->pool, demand->now);
	if (remote->detail->stops) {
		/* We poll, because a stop can end without a reply that would wake us. */
		demand_wake_by(demand, demand->now + SHORTEST_LEASE);
		return PENDING;
	}
	int answer = demand_detail(remote, demand);

	if (answer)
		return answer;
	return judge(remote, demand->now);
}

bool remote_may_guess(const struct remote *remote)
{
	return !remote->envd.lane.closed;
}

/* A paused or ended sandbox is not a fault, and neither is a missing file. */
static bool is_fault(int answer)
{
	if (answer == 0 || answer == PENDING)
		return false;
	return answer != EHOSTDOWN && answer != ESTALE && answer != ENOTDIR && answer != ENOENT;
}

static void report_fault(struct remote *remote, int error, nanos now)
{
	struct remotes *remotes = remote->remotes;
	struct fault fault = remote->refusal;

	if (!fault.code)
		fault_set(&fault, remote->fault.code, "%s/fs: %s", remote->id,
			  remote->fault.message);
	/* Any other error is the API's, and has been reported as that. */
	if (fault.code != error)
		return;
	health_report(&remotes->fleet->cache->health, &remotes->activity, &fault);
	remotes->reported = now;
}

int remote_report(struct remote *remote, int answer, nanos now)
{
	struct remotes *remotes = remote->remotes;

	if (is_fault(answer))
		report_fault(remote, answer, now);
	else if (answer == 0 && now - remotes->reported >= FAULT_MEMORY)
		health_clear(&remotes->fleet->cache->health, &remotes->activity);
	return answer;
}
