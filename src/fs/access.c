#include "fs/access.h"

#include <errno.h>
#include <string.h>

#include "base/timestamp.h"

/* A sandbox can pause when it expires, and a request may be under way for this long. */
#define EXPIRY_MARGIN (10 * SECOND)
#define DAY_IN_SECONDS 86400

void access_init(struct access *access, struct fleet *fleet, const char *id)
{
	*access = (struct access){ fleet, .evaluated = LONG_AGO };
	envd_init(&access->envd, fleet->api->queue, id, fleet->config->timeout);
	access->detail = resource_use(&fleet->details, &detail_type, id);
	access->detail->resource.item.pins++;
	access->detail->lane = &access->envd.lane;
}

void access_destroy(struct access *access)
{
	access->detail->resource.item.pins--;
	access->detail->lane = NULL;
	envd_destroy(&access->envd);
}

static nanos near_expiry(const struct access *access, nanos now)
{
	struct timespec present = e2b_time(access->fleet->api, now), ends = access->detail->ends;
	nanos left = MAX(MIN(ends.tv_sec - present.tv_sec, DAY_IN_SECONDS), 0) * SECOND;

	return now + left + ends.tv_nsec - present.tv_nsec - EXPIRY_MARGIN;
}

static bool evaluate(struct access *access, nanos now)
{
	const struct detail *detail = access->detail;
	const struct config *config = access->fleet->config;

	if (access->evaluated == detail->resource.freshness.asked)
		return !access->fault.code;
	access->evaluated = detail->resource.freshness.asked;
	access->fault.code = 0;
	access->wakeable = detail->wakeable;
	access->until = access->wakeable ? near_expiry(access, now) : FOREVER;
	access->run = (uint64_t)timestamp_to_micros(detail->started);
	if (!detail->exists)
		return fail(&access->fault, ESTALE, "the sandbox has ended");
	if (detail->mistaken)
		return fail(&access->fault, EIO,
			    "the API described another sandbox than the one asked for; check the "
			    "API's URL");
	if (!detail->running)
		return fail(&access->fault, EHOSTDOWN, "the sandbox is not running");
	if (access->wakeable && !config->allow_wake)
		return fail(&access->fault, EPERM,
			    "fs/ stays closed for a sandbox that reading could wake: it has "
			    "auto-resume on, or the server does not say; to take that risk, mount "
			    "with allow_wake");
	return envd_locate(&access->envd, config->sandbox_url,
			   detail->domain ? detail->domain : config->domain, detail->token,
			   &access->fault);
}

/* The listing can tell sooner than the next detail, and without a request for each sandbox. */
static bool is_listed_as_paused(const struct access *access)
{
	const struct sandbox *sandbox = listing_find(access->fleet->store.shown, access->envd.id);

	return sandbox && sandbox->paused;
}

static int demand_detail(struct access *access, struct demand *demand)
{
	const struct throttle *throttle = e2b_throttle(access->fleet->api, &detail_route);
	bool has_room = throttle_send_time(throttle, true) <= demand->now;
	struct policy policy = { access->fleet->config->ttl,
				 .ahead = evaluate(access, demand->now) && has_room };
	int answer = resource_demand(&access->detail->resource, &policy, demand);

	if (answer || access->fault.code)
		return answer ? answer : access->fault.code;
	return demand->now < access->until ? 0 : EHOSTDOWN;
}

bool access_is_fresh(const struct access *access, nanos now)
{
	return now - access->detail->resource.freshness.fetched <
	       MAX(access->fleet->config->ttl, MOMENT);
}

int access_demand(struct access *access, struct demand *demand)
{
	if (is_listed_as_paused(access)) {
		int answer = fleet_demand(access->fleet, demand);

		return answer ? answer : EHOSTDOWN;
	}
	if (demand->passive && !access_is_fresh(access, demand->now))
		return PENDING;
	return demand_detail(access, demand);
}

bool access_enforce(struct access *access, bool waiting, nanos now)
{
	struct demand demand = demand_new(now, now);
	bool paused = is_listed_as_paused(access);
	bool allowed = evaluate(access, now) && now < access->until && !paused;

	if (access->envd.unreached || paused)
		resource_invalidate(&access->detail->resource, now);
	access->envd.unreached = false;
	if (allowed && waiting)
		allowed = demand_detail(access, &demand) <= 0;
	if (allowed && access_is_fresh(access, now))
		envd_open(&access->envd);
	else
		envd_close(&access->envd);
	return allowed;
}
