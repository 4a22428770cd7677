#include "fleet/aliases.h"

#include <errno.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "fleet/routes.h"

#define ALIAS_LIFETIME (60 * SECOND)

/* The tags of the requests. */
enum {
	ALIAS_REQUEST,
	KEY_TEST,
};

static void ask(struct resource *resource, nanos now)
{
	struct buffer path = { 0 };

	buffer_add_string(&path, "/templates/aliases/");
	text_add_url_encoded(&path, resource->item.key);
	resource_ask(resource, buffer_take(&path), ALIAS_REQUEST, now);
}

/* The alias is a mount's first request, but only the list route can tell a bad key from a route
 * that wants another credential. So a page of the list is asked for, and then the alias again. */
static void test_key(struct resource *resource, nanos now)
{
	struct e2b *api = resource->pool->cache->api;
	struct page_query query = {
		.route = api->config->api == API_V1 ? &list_v1_route : &list_route,
	};
	struct handler handler;
	struct request **request = resource_expect(resource, KEY_TEST, &handler);

	*request = request_list(api, &query, handler, now);
}

static int take(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct aliases *aliases = resource->pool->owner;

	if (tag == KEY_TEST) {
		ask(resource, now);
		return PENDING;
	}
	template_filter_resolve(aliases->templates, resource->item.key,
				json_get_string(reply->body, "templateID"));
	return 0;
}

/* The route gives 400 for a name that cannot be an alias, and 403 for another team's template, such
 * as "base". */
static bool says_unknown(const struct reply *reply)
{
	if (reply->fault.code == ENOENT || reply->fault.code == EOPNOTSUPP)
		return true;
	return reply->status == 400 || reply->status == 403;
}

static int take_fault(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct aliases *aliases = resource->pool->owner;
	bool is_key_untried = resource->pool->cache->api->key_standing == KEY_UNTRIED;

	if (tag == ALIAS_REQUEST && reply->status == 401 && is_key_untried) {
		test_key(resource, now);
		return PENDING;
	}
	if (tag == ALIAS_REQUEST && says_unknown(reply)) {
		log_debug("the listed rows resolve a template's name: %s", reply->fault.message);
		return 0;
	}
	if (!aliases->are_known)
		aliases->fault = reply->fault;
	return reply->fault.code;
}

static const struct route alias_route = {
	.name = "alias",
	.redact = redact_nothing,
	.is_right = cJSON_IsString,
	.expected = "a template's ID",
	.member = "templateID",
	.subject = "template",
	.priority = 1,
};

static const struct resource_type alias_type = {
	.ask = ask,
	.take = take,
	.take_fault = take_fault,
	.route = &alias_route,
	.lifetime = ALIAS_LIFETIME,
};

/* "acme/Web" is asked for as "web". A name of dots alone is no alias, and would change the path. */
static void add_name(struct aliases *aliases, const char *typed)
{
	const char *name = text_last_name(typed);

	if (text_consists_of(name, "."))
		return;

	char *lowered = xstrdup(name);

	text_lower_ascii(lowered);
	VECTOR_PUSH(&aliases->names, lowered);
}

void aliases_init(struct aliases *aliases, struct cache *cache, struct template_filter *templates)
{
	const struct filter *filter = templates->filter;

	*aliases = (struct aliases){ .templates = templates };
	pool_init(&aliases->answers, cache, SIZE_MAX, aliases);
	for (size_t i = 0; i < filter->templates.count; i++)
		add_name(aliases, filter->templates.items[i]);
	aliases->are_known = aliases->names.count == 0;
}

void aliases_destroy(struct aliases *aliases)
{
	pool_destroy(&aliases->answers);
	for (size_t i = 0; i < aliases->names.count; i++)
		free(aliases->names.items[i]);
	free(aliases->names.items);
}

void aliases_invalidate(struct aliases *aliases, nanos now)
{
	for (size_t i = 0; i < aliases->names.count; i++) {
		struct resource *answer =
			resource_find(&aliases->answers, &alias_type, aliases->names.items[i]);

		if (answer)
			resource_invalidate(answer, now);
	}
}

static void renew(struct aliases *aliases, nanos now)
{
	if (aliases->templates->may_have_moved) {
		log_debug(
			"asking for the aliases again: a sandbox shows one with another template");
		aliases->templates->may_have_moved = false;
		aliases_invalidate(aliases, now);
	}
	for (size_t i = 0; i < aliases->names.count; i++)
		resource_prefetch(&aliases->answers, &alias_type, aliases->names.items[i], now);
}

/* All the names are asked for at once. The answer is that for the first which is not known. */
static int demand_first_answers(struct aliases *aliases, struct demand *demand)
{
	int first = 0;

	for (size_t i = 0; i < aliases->names.count; i++) {
		struct resource *found;
		int answer = resource_get(&aliases->answers, &alias_type, aliases->names.items[i],
					  demand, &found);

		if (!first)
			first = answer;
	}
	if (first)
		return first;
	aliases->are_known = true;
	aliases->fault.code = 0;
	return 0;
}

int aliases_demand(struct aliases *aliases, struct demand *demand)
{
	if (!aliases->are_known)
		return demand_first_answers(aliases, demand);
	renew(aliases, demand->now);
	return 0;
}
