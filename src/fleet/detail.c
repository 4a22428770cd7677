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
	free(((struct detail *)resource)->domain);
	secret_free(((struct detail *)resource)->token);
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
	if (reply->body && !json_has_string(reply->body, "sandboxID", id))
		return fail(fault, EIO,
			    "the API answered about another sandbox; check the API's URL");
	*facts = decode(reply->body);
	doubts_learn(&fleet->doubts, id, reply, now);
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
	doubts_learn(&fleet->doubts, resource->item.key, reply, now);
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
	return name[0] == 'i' && strlen(name) == GENERATED_ID_LENGTH &&
	       text_consists_of(name, TEXT_ID_ALPHABET);
}

/* Asks about an ID that the listing lacks. If that is not possible, the answer is @by_listing. */
static int ask_about_unknown(struct fleet *fleet, const char *id, const struct demand *demand,
			     int by_listing)
{
	const struct resource *known = resource_find(&fleet->details, &detail_type, id);
	/* A loop that waits for one ID must leave some of the rate to others. */
	nanos burst = known ? UNKNOWN_ID_BURST / 2 : UNKNOWN_ID_BURST;

	if (known && freshness_is_fetching(known->freshness))
		return PENDING;
	if (known && freshness_fetched(known->freshness) > demand->since)
		return ENOENT;
	if (known && freshness_failed(known->freshness) > demand->since)
		return freshness_error(known->freshness) == EOPNOTSUPP
			       ? by_listing
			       : freshness_error(known->freshness);
	/* A reader that has begun to wait for the listing instead goes on waiting for that. */
	if (demand->repeated ||
	    demand->now < pacer_next(&fleet->unknown_ids, UNKNOWN_ID_INTERVAL, burst))
		return by_listing;
	pacer_charge(&fleet->unknown_ids, UNKNOWN_ID_INTERVAL, demand->now);
	resource_fetch(resource_use(&fleet->details, &detail_type, id), demand->now);
	return PENDING;
}

int detail_discover(struct fleet *fleet, const char *id, struct demand *demand,
		    struct sandbox **sandbox)
{
	const struct freshness *listing = fleet->running.freshness;
	int answer = fleet_find(fleet, id, demand, sandbox);

	if (*sandbox || demand->passive || !detail_id_is_plausible(id) ||
	    store_knows_gone(&fleet->store, id, demand->now) || doubts_find(&fleet->doubts, id))
		return answer;
	/* An old listing cannot tell that a sandbox does not exist. */
	if (freshness_error(listing) &&
	    demand->now - freshness_fetched(listing) >= fleet->config->ttl)
		return answer == PENDING ? PENDING : freshness_error(listing);
	return ask_about_unknown(fleet, id, demand, answer);
}
