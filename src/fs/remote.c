#include "fs/remote.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

static bool has_id(const void *remote, const void *id)
{
	return strcmp(((const struct remote *)remote)->id, id) == 0;
}

struct remote *remote_get(struct remotes *remotes, const char *id)
{
	const struct fleet *fleet = remotes->fleet;
	struct remote *remote = map_find(&remotes->by_id, hash_string(id), has_id, id);

	if (!remote) {
		remote = xzalloc(sizeof(*remote) + strlen(id) + 1);
		memcpy(remote->id, id, strlen(id) + 1);
		remote->remotes = remotes;
		remote->lifetime = MAX(fleet->config->ttl, MOMENT);
		envd_init(&remote->envd, fleet->api->queue, remote->id, fleet->config->timeout);
		map_add(&remotes->by_id, hash_string(id), remote);
	}
	remote->refs++;
	return remote;
}

void remote_unref(struct remote *remote)
{
	if (--remote->refs)
		return;
	map_remove(&remote->remotes->by_id, hash_string(remote->id), remote);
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

	remote->refs++;
	remote->detail = resource_use(&fleet->details, &detail_type, remote->id);
	remote->detail->resource.item.pins++;
	remote->detail->lane = &remote->envd.lane;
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
	map_free(&remotes->by_id);
}

static void empty(struct remote *remote)
{
	pool_destroy(&remote->pool);
	pool_init(&remote->pool, remote->remotes->fleet->cache, LARGEST_SHARE, remote);
}

static nanos near_expiry(const struct remote *remote, nanos now)
{
	struct timespec present = e2b_time(remote->remotes->fleet->api, now);
	struct timespec ends = remote->detail->ends;
	nanos left = MAX(MIN(ends.tv_sec - present.tv_sec, DAY_IN_SECONDS), 0) * SECOND;

	return now + left + ends.tv_nsec - present.tv_nsec - EXPIRY_MARGIN;
}

static bool admit(struct remote *remote, struct fault *refusal)
{
	const struct config *config = remote->remotes->fleet->config;
	const struct detail *detail = remote->detail;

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
	return envd_locate(&remote->envd, config->sandbox_url,
			   detail->domain ? detail->domain : config->domain, detail->token,
			   refusal);
}

/* Returns 0 or an errno, by the latest detail. Files can differ after a resume, so a new run starts
 * with nothing cached. */
static int judge(struct remote *remote, nanos now)
{
	const struct detail *detail = remote->detail;

	if (remote->judged != freshness_fetched(detail->resource.freshness)) {
		remote->judged = freshness_fetched(detail->resource.freshness);
		remote->refusal.code = 0;
		admit(remote, &remote->refusal);
		remote->until = detail->wakeable ? near_expiry(remote, now) : FOREVER;
		if (memcmp(&remote->started, &detail->started, sizeof(remote->started)) != 0)
			empty(remote);
		remote->started = detail->started;
	}
	return remote->refusal.code ? remote->refusal.code : now < remote->until ? 0 : EHOSTDOWN;
}

/* The listing can tell sooner than the next detail, and without a request for each sandbox. */
static bool is_listed_as_paused(const struct remote *remote)
{
	const struct sandbox *sandbox =
		listing_find(remote->remotes->fleet->store.shown, remote->id);

	return sandbox && sandbox->paused;
}

static void enforce(struct remote *remote, nanos now)
{
	struct resource *detail = &remote->detail->resource;

	if (remote->envd.unreached)
		resource_invalidate(detail, now);
	remote->envd.unreached = false;
	bool fresh = now - freshness_fetched(detail->freshness) < remote->lifetime;
	bool paused = is_listed_as_paused(remote);
	bool refused = remote->detail->stops || paused || (fresh && judge(remote, now));

	if (paused && fresh && remote->detail->running)
		resource_invalidate(detail, now);
	if (refused && remote->pool.lru.cost)
		empty(remote);
	remote->envd.lane.closed = refused || !fresh;
}

nanos remotes_enforce(struct remotes *remotes, nanos now)
{
	size_t large = 0;
	nanos wake = FOREVER;
	struct remote *remote, *next;

	LIST_FOREACH (remote, &remotes->in_use, link)
		large += remote->pool.lru.cost > SMALLEST_SHARE / 2;
	size_t share = MAX(MIN(TOTAL_MEMORY / MAX(large, 1), LARGEST_SHARE), SMALLEST_SHARE);

	for (remote = LIST_FIRST(&remotes->in_use); remote; remote = next) {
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
	bool has_room =
		throttle_send_time(e2b_throttle(fleet->api, &detail_route), true) <= demand->now;
	struct policy policy = { fleet->config->ttl, .ahead = has_room && !remote->refusal.code };
	struct demand for_lane = demand_new(demand->now, demand->now);
	int answer = resource_demand(&remote->detail->resource, &policy, demand);

	/* A reader that has waited long may go on with a detail that is older than ttl by now. The
	 * lane stays closed on such a one, so another is fetched. */
	if (!answer && demand->repeated && !demand->passive)
		resource_demand(&remote->detail->resource, &policy, &for_lane);
	return answer;
}

int remote_enter(struct remote *remote, struct demand *demand)
{
	if (is_listed_as_paused(remote)) {
		struct sandbox *sandbox;
		int answer = fleet_find(remote->remotes->fleet, remote->id, demand, &sandbox);

		return answer ? answer : EHOSTDOWN;
	}
	if (!remote->detail)
		begin_use(remote);
	remote->used = demand->now;
	if (remote->detail->stops) {
		/* We poll, because a stop can end without a reply that would wake us. */
		demand->wake = MIN(demand->wake, demand->now + SHORTEST_LEASE);
		return PENDING;
	}
	int answer = demand_detail(remote, demand);

	return answer ? answer : judge(remote, demand->now);
}

/* A paused or ended sandbox is not a fault, and neither is a missing file. */
int remote_report(struct remote *remote, int answer, nanos now)
{
	struct remotes *remotes = remote->remotes;
	struct health *health = &remotes->fleet->cache->health;

	if (!answer && remotes->activity.fault.code && now - remotes->reported >= FAULT_MEMORY)
		health_clear(health, &remotes->activity);
	if (answer <= 0 || answer == EHOSTDOWN || answer == ESTALE || answer == ENOTDIR ||
	    answer == ENOENT)
		return answer;
	struct fault fault = remote->refusal;

	if (!fault.code)
		fault_set(&fault, remote->fault.code, "%s/fs: %s", remote->id,
			  remote->fault.message);
	if (fault.code == answer) {
		health_report(health, &remotes->activity, &fault);
		remotes->reported = now;
	}
	return answer;
}
