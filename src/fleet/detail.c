#include "fleet/detail.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/secret.h"
#include "base/text.h"
#include "base/timestamp.h"

#define GENERATED_ID_LENGTH 21

static void ask(struct resource *resource, nanos now)
{
	resource_ask(resource, xformat("/sandboxes/%s", resource->item.key), 0, now);
}

static void release(struct resource *resource)
{
	struct detail *detail = (struct detail *)resource;

	free(detail->domain);
	secret_free(detail->token);
}

static enum detail_state decode_state(const cJSON *body)
{
	if (!body)
		return DETAIL_GONE;
	if (json_is_blank(json_get(body, "state")) || json_has_string(body, "state", "running"))
		return DETAIL_RUNNING;
	return json_has_string(body, "state", "paused") ? DETAIL_PAUSED : DETAIL_OTHER;
}

/* @body is NULL after a 404. */
static struct detail_facts decode(const cJSON *body)
{
	bool has_state = !json_is_blank(json_get(body, "state"));
	bool stays_paused = cJSON_IsFalse(json_get(json_get(body, "lifecycle"), "autoResume"));
	struct detail_facts facts = {
		.state = decode_state(body),
		.wakeable = !has_state || !stays_paused,
	};

	timestamp_parse(json_get_string(body, "startedAt"), &facts.started);
	timestamp_parse(json_get_string(body, "endAt"), &facts.ends);
	return facts;
}

bool detail_read(struct fleet *fleet, const char *id, struct reply *reply,
		 struct detail_facts *facts, struct fault *fault, nanos now)
{
	if (reply->fault.code && reply->fault.code != ENOENT) {
		*fault = reply->fault;
		return false;
	}
	if (reply->body && !detail_is_about(reply->body, id, fault))
		return false;
	*facts = decode(reply->body);
	checks_learn(&fleet->checks, id, reply, now);
	return true;
}

static void read_body(struct detail *detail, const cJSON *body)
{
	const char *domain = json_get_string(body, "domain");
	struct detail_facts facts = decode(body);
	struct buffer text = { 0 };

	detail->mistaken = !json_has_string(body, "sandboxID", detail->resource.item.key);
	detail->running = facts.state == DETAIL_RUNNING;
	detail->wakeable = facts.wakeable;
	detail->started = facts.started;
	detail->ends = facts.ends;
	replace_string(&detail->domain, domain && *domain ? xstrdup(domain) : NULL);
	json_print_pretty(&text, body);
	buffer_add_char(&text, '\n');
	content_replace(&detail->resource.content, &text);
}

/* That a sandbox does not exist is an answer like any other. */
static int take(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct detail *detail = (struct detail *)resource;
	struct fleet *fleet = resource->pool->owner;

	(void)tag;
	if (detail->lane)
		detail->lane->closed = true;
	if (reply->fault.code && reply->fault.code != ENOENT)
		return reply->fault.code;
	detail->exists = reply->body != NULL;
	secret_free(detail->token);
	detail->token = reply->secret ? xstrdup(reply->secret) : NULL;
	if (detail->exists)
		read_body(detail, reply->body);
	checks_learn(&fleet->checks, resource->item.key, reply, now);
	return 0;
}

const struct resource_type detail_type = {
	.ask = ask,
	.take = take,
	.take_fault = take,
	.release = release,
	.size = sizeof(struct detail),
	.route = &detail_route,
};

bool detail_id_is_plausible(const char *name)
{
	if (name[0] != 'i' || strlen(name) != GENERATED_ID_LENGTH)
		return false;
	return text_consists_of(name, TEXT_ID_ALPHABET);
}

/* A loop that waits for one ID must leave some of the rate to others, so an ID that has been asked
 * for before gets only half of the burst. */
static bool may_ask_about_unknown(const struct fleet *fleet, bool asked_before, nanos now)
{
	nanos burst = asked_before ? UNKNOWN_ID_BURST / 2 : UNKNOWN_ID_BURST;

	return now >= pacer_next(&fleet->unknown_ids, UNKNOWN_ID_INTERVAL, burst);
}

/* Asks about an ID that the listing lacks. If that is not possible, the answer is @by_listing. A
 * sandbox that exists enters the listing with the reply, so its reader does not come here again. */
static int ask_about_unknown(struct fleet *fleet, const char *id, const struct demand *demand,
			     int by_listing)
{
	const struct resource *earlier = resource_find(&fleet->details, &detail_type, id);

	if (earlier) {
		int error = freshness_error(earlier->freshness);

		if (freshness_is_fetching(earlier->freshness))
			return PENDING;
		if (freshness_fetched(earlier->freshness) > demand->since)
			return ENOENT;
		if (freshness_failed(earlier->freshness) > demand->since)
			return error == EOPNOTSUPP ? by_listing : error;
	}
	/* A reader that has begun to wait for the listing instead goes on waiting for that. */
	if (demand->repeated || !may_ask_about_unknown(fleet, earlier != NULL, demand->now))
		return by_listing;
	pacer_charge(&fleet->unknown_ids, UNKNOWN_ID_INTERVAL, demand->now);
	resource_fetch(resource_use(&fleet->details, &detail_type, id), demand->now);
	return PENDING;
}

static bool may_be_new(const struct fleet *fleet, const char *id, nanos now)
{
	if (!detail_id_is_plausible(id))
		return false;
	return !store_knows_gone(&fleet->store, id, now) && !checks_find(&fleet->checks, id);
}

/* Returns the errno that keeps the listing from being fresh, or 0. */
static int listing_error(const struct fleet *fleet, nanos now)
{
	const struct freshness *running = fleet->running.freshness;

	return freshness_is_fresh(running, fleet->config->ttl, now) ? 0 : freshness_error(running);
}

int detail_discover(struct fleet *fleet, const char *id, struct demand *demand,
		    struct sandbox **sandbox)
{
	int answer = fleet_find(fleet, id, demand, sandbox);
	int error = listing_error(fleet, demand->now);

	if (*sandbox || demand->passive || !may_be_new(fleet, id, demand->now))
		return answer;
	/* Without the aliases, the template filter would turn away a sandbox that passes. */
	if (!fleet->aliases.are_known)
		return answer;
	/* An old listing cannot tell that a sandbox does not exist. */
	if (error)
		return answer == PENDING ? PENDING : error;
	return ask_about_unknown(fleet, id, demand, answer);
}
