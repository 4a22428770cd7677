#include "fs/access.h"

#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "fleet/requests.h"

/* A sandbox can pause when it expires, and a request may be under way for this long. */
#define EXPIRY_MARGIN (10 * SECOND)
#define DAY_IN_SECONDS 86400

void access_init(struct access *access, struct fleet *fleet, const char *id)
{
	*access = (struct access){ fleet, .freshness = FRESHNESS_NONE, .revoked = LONG_AGO };
	envd_init(&access->envd, fleet->api->queue, id, fleet->config->timeout);
}

void access_destroy(struct access *access)
{
	queue_cancel(access->request);
	envd_destroy(&access->envd);
}

static nanos near_expiry(const struct access *access, const cJSON *detail, nanos now)
{
	struct timespec present = e2b_time(access->fleet->api, now), ends = present;

	timestamp_parse(json_get_string(detail, "endAt"), &ends);
	nanos left = MAX(MIN(ends.tv_sec - present.tv_sec, DAY_IN_SECONDS), 0) * SECOND;

	return now + left + ends.tv_nsec - present.tv_nsec - EXPIRY_MARGIN;
}

/* The reply's body has been redacted, so the token is taken from the response. */
static bool locate(struct access *access, const struct reply *reply)
{
	const struct config *config = access->fleet->config;
	const struct buffer *text = &reply->response->body;
	const char *domain = json_get_string(reply->body, "domain");
	struct fault syntax;
	cJSON *whole = json_parse(text->data, text->size, &syntax);
	bool located = envd_locate(&access->envd, config->sandbox_url,
				   domain && *domain ? domain : config->domain,
				   json_get_string(whole, "envdAccessToken"), &access->fault);

	cJSON_Delete(whole);
	return located;
}

static bool says(const cJSON *detail, const char *field, const char *value)
{
	const char *told = json_get_string(detail, field);

	return told && strcmp(told, value) == 0;
}

static bool evaluate(struct access *access, const struct reply *reply, nanos now)
{
	const cJSON *detail = reply->body;
	const char *started = json_get_string(detail, "startedAt");
	bool has_state = !json_is_blank(json_get(detail, "state"));

	access->wakeable =
		!has_state || !cJSON_IsFalse(json_get(json_get(detail, "lifecycle"), "autoResume"));
	access->until = access->wakeable ? near_expiry(access, detail, now) : FOREVER;
	access->run = started ? hash_string(started) : 0;
	if (!detail)
		return fail(&access->fault, ESTALE, "the sandbox has ended");
	if (!says(detail, "sandboxID", access->envd.id))
		return fail(&access->fault, EIO,
			    "the API described another sandbox than the one asked for; check the "
			    "API's URL");
	if (has_state && !says(detail, "state", "running"))
		return fail(&access->fault, EHOSTDOWN, "the sandbox is not running");
	if (access->wakeable && !access->fleet->config->allow_wake)
		return fail(&access->fault, EPERM,
			    "fs/ stays closed for a sandbox that reading could wake: it has "
			    "auto-resume on, or the server does not say; to take that risk, mount "
			    "with allow_wake");
	return locate(access, reply);
}

static void on_detail(void *context, struct reply *reply, nanos now)
{
	struct access *access = context;

	access->request = NULL;
	access->fault = reply->fault;
	if (reply->fault.code && reply->fault.code != ENOENT) {
		access->freshness.fetched = LONG_AGO;
		freshness_fail(&access->freshness, reply->fault.code, 0, now);
	} else {
		evaluate(access, reply, now);
		freshness_succeed(&access->freshness, now);
		fleet_learn(access->fleet, access->envd.id, reply);
	}
	if (access->freshness.asked < access->revoked)
		access->freshness.fetched = LONG_AGO;
	if (access->fault.code)
		envd_close(&access->envd);
}

/* The listing can tell sooner than the next detail, and without a request for each sandbox. */
static bool is_listed_as_paused(const struct access *access)
{
	const struct sandbox *sandbox = listing_find(access->fleet->store.shown, access->envd.id);

	return sandbox && sandbox->paused;
}

static int demand_detail(struct access *access, struct demand *demand)
{
	const struct throttle *throttle = &access->fleet->api->lanes[ROUTE_DETAIL].throttle;
	bool has_room = throttle_send_time(throttle, true) <= demand->now;
	struct policy policy = { access->fleet->config->ttl,
				 .ahead = has_room && !access->fault.code };

	if (!demand->passive && freshness_is_due(&access->freshness, &policy, demand)) {
		freshness_begin(&access->freshness, demand->now);
		access->request = request_detail(access->fleet->api, access->envd.id,
						 (struct handler){ on_detail, .context = access },
						 demand->now);
	}
	int answer = freshness_answer(&access->freshness, &policy, demand);

	if (answer || access->fault.code)
		return answer ? answer : access->fault.code;
	return demand->now < access->until ? 0 : EHOSTDOWN;
}

bool access_is_fresh(const struct access *access, nanos now)
{
	return now - access->freshness.fetched < MAX(access->fleet->config->ttl, MOMENT);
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
	bool allowed = !access->fault.code && now < access->until && !paused;

	if (access->envd.unreached || paused)
		access_revoke(access, now);
	if (allowed && waiting)
		demand_detail(access, &demand);
	if (allowed && access_is_fresh(access, now))
		envd_open(&access->envd);
	else
		envd_close(&access->envd);
	return allowed;
}

void access_revoke(struct access *access, nanos now)
{
	access->envd.unreached = false;
	access->revoked = now;
	access->freshness.fetched = LONG_AGO;
	envd_close(&access->envd);
}
