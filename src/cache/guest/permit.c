#include "cache/guest/permit.h"

#include <errno.h>
#include <string.h>

#include "api/requests.h"
#include "base/json.h"
#include "base/timestamp.h"

/* A sandbox can pause when it expires, and a request may be under way for this long. */
#define EXPIRY_MARGIN (10 * SECOND)
#define DAY_IN_SECONDS 86400

void permit_init(struct permit *permit, struct fleet *fleet, const char *id)
{
	*permit = (struct permit){ fleet, .freshness = FRESHNESS_NONE, .revoked = LONG_AGO };
	envd_init(&permit->envd, fleet->api->queue, id, fleet->config->timeout);
}

void permit_destroy(struct permit *permit)
{
	queue_cancel(permit->request);
	envd_destroy(&permit->envd);
}

static nanos near_expiry(const struct permit *permit, const cJSON *detail, nanos now)
{
	struct timespec present = e2b_time(permit->fleet->api, now), ends = present;

	timestamp_parse(json_get_string(detail, "endAt"), &ends);
	nanos left = MAX(MIN(ends.tv_sec - present.tv_sec, DAY_IN_SECONDS), 0) * SECOND;

	return now + left + ends.tv_nsec - present.tv_nsec - EXPIRY_MARGIN;
}

/* The reply's body has been redacted, so the token is taken from the response. */
static bool locate(struct permit *permit, const struct reply *reply)
{
	const struct config *config = permit->fleet->config;
	const struct buffer *text = &reply->response->body;
	const char *domain = json_get_string(reply->body, "domain");
	struct fault syntax;
	cJSON *whole = json_parse(text->data, text->size, &syntax);
	bool located = envd_locate(&permit->envd, config->sandbox_url,
				   domain && *domain ? domain : config->domain,
				   json_get_string(whole, "envdAccessToken"), &permit->fault);

	cJSON_Delete(whole);
	return located;
}

static bool says(const cJSON *detail, const char *field, const char *value)
{
	const char *told = json_get_string(detail, field);

	return told && strcmp(told, value) == 0;
}

static bool judge(struct permit *permit, const struct reply *reply, nanos now)
{
	const cJSON *detail = reply->body;
	const char *started = json_get_string(detail, "startedAt");
	bool has_state = !json_is_blank(json_get(detail, "state"));

	permit->wakeable =
		!has_state || !cJSON_IsFalse(json_get(json_get(detail, "lifecycle"), "autoResume"));
	permit->until = permit->wakeable ? near_expiry(permit, detail, now) : FOREVER;
	permit->run = started ? hash_string(started) : 0;
	if (!detail)
		return fail(&permit->fault, ESTALE, "the sandbox has ended");
	if (!says(detail, "sandboxID", permit->envd.id))
		return fail(&permit->fault, EIO,
			    "the API described another sandbox than the one asked for; check the "
			    "API's URL");
	if (has_state && !says(detail, "state", "running"))
		return fail(&permit->fault, EHOSTDOWN, "the sandbox is not running");
	if (permit->wakeable && !permit->fleet->config->allow_wake)
		return fail(&permit->fault, EPERM,
			    "fs/ stays closed for a sandbox that reading could wake: it has "
			    "auto-resume on, or the server does not say; to take that risk, mount "
			    "with allow_wake");
	return locate(permit, reply);
}

static void on_detail(void *context, struct reply *reply, nanos now)
{
	struct permit *permit = context;

	permit->request = NULL;
	permit->fault = reply->fault;
	if (reply->fault.code && reply->fault.code != ENOENT) {
		permit->freshness.fetched = LONG_AGO;
		freshness_fail(&permit->freshness, reply->fault.code, 0, now);
	} else {
		judge(permit, reply, now);
		freshness_succeed(&permit->freshness, now);
		fleet_learn(permit->fleet, permit->envd.id, reply);
	}
	if (permit->freshness.asked < permit->revoked)
		permit->freshness.fetched = LONG_AGO;
	if (permit->fault.code)
		envd_close(&permit->envd);
}

/* The listing can tell sooner than the next detail, and without a request for each sandbox. */
static bool is_listed_as_paused(const struct permit *permit)
{
	const struct sandbox *sandbox = listing_find(permit->fleet->store.shown, permit->envd.id);

	return sandbox && sandbox->paused;
}

static int demand_detail(struct permit *permit, struct demand *demand)
{
	const struct throttle *throttle = &permit->fleet->api->lanes[ROUTE_DETAIL].throttle;
	bool has_room = throttle_send_time(throttle, true) <= demand->now;
	struct policy policy = { permit->fleet->config->ttl,
				 .ahead = has_room && !permit->fault.code };

	if (!demand->passive && freshness_is_due(&permit->freshness, &policy, demand)) {
		freshness_begin(&permit->freshness, demand->now);
		permit->request = request_detail(permit->fleet->api, permit->envd.id,
						 (struct handler){ on_detail, .context = permit },
						 demand->now);
	}
	int answer = freshness_answer(&permit->freshness, &policy, demand);

	if (answer || permit->fault.code)
		return answer ? answer : permit->fault.code;
	return demand->now < permit->until ? 0 : EHOSTDOWN;
}

bool permit_is_fresh(const struct permit *permit, nanos now)
{
	return now - permit->freshness.fetched < MAX(permit->fleet->config->ttl, MOMENT);
}

int permit_demand(struct permit *permit, struct demand *demand)
{
	if (is_listed_as_paused(permit)) {
		int answer = fleet_demand(permit->fleet, demand);

		return answer ? answer : EHOSTDOWN;
	}
	if (demand->passive && !permit_is_fresh(permit, demand->now))
		return PENDING;
	return demand_detail(permit, demand);
}

bool permit_enforce(struct permit *permit, bool waiting, nanos now)
{
	struct demand demand = demand_new(now, now);
	bool paused = is_listed_as_paused(permit);
	bool allowed = !permit->fault.code && now < permit->until && !paused;

	if (permit->envd.unreached || paused)
		permit_revoke(permit, now);
	if (allowed && waiting)
		demand_detail(permit, &demand);
	if (allowed && permit_is_fresh(permit, now))
		envd_open(&permit->envd);
	else
		envd_close(&permit->envd);
	return allowed;
}

void permit_revoke(struct permit *permit, nanos now)
{
	permit->envd.unreached = false;
	permit->revoked = now;
	permit->freshness.fetched = LONG_AGO;
	envd_close(&permit->envd);
}
