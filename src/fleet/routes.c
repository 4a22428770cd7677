#include "fleet/routes.h"

#include <errno.h>
#include <string.h>

#include "api/reply.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"

/* clang-format off */
#define ROW_RULES                                                                                  \
	KEEP("alias"), KEEP("clientID"), KEEP("cpuCount"), KEEP("diskSizeMB"), KEEP("endAt"),      \
	KEEP("envdUnresponsiveAtPause"), KEEP("envdVersion"), KEEP("memoryMB"), KEEP("sandboxID"), \
	KEEP("startedAt"), KEEP("state"), KEEP("templateID"),                                      \
	{ "metadata", .action = KEEP_WHOLE },                                                      \
	{ "volumeMounts", WITHIN({ "*", KEEP_EITHER, WITHIN(KEEP("name"), KEEP("path")) }) }

static const struct rule network_rules[] = {
	KEEP("allowPublicTraffic"), KEEP("maskRequestHost"),
	{ "allowOut", WITHIN(KEEP("*")) }, { "denyOut", WITHIN(KEEP("*")) },
	{ "dnsServers", WITHIN(KEEP("*")) }, { "httpsPorts", WITHIN(KEEP("*")) },
	{ "egressProxy", WITHIN({ "address", .action = KEEP_HOST },
		{ "tls", KEEP_EITHER, WITHIN(KEEP("enabled"), KEEP("serverName")) }) },
	{ "rules", WITHIN({ "*", WITHIN({ "*", WITHIN({ "transform",
		WITHIN({ "headers", WITHIN({ "*", .action = KEEP_NAME }) }) }) }) }) },
	{ 0 },
};

static const struct rule detail_rules[] = {
	ROW_RULES, KEEP("allowInternetAccess"), KEEP("domain"), KEEP("pauseMode"),
	{ "lifecycle", WITHIN(KEEP("autoResume"), KEEP("onTimeout")) },
	{ "network", .within = network_rules },
	{ 0 },
};

static const struct rule mount_array_rules[] = {
	{ "*", WITHIN(KEEP("name"), KEEP("path")) },
	{ 0 },
};

static const struct rule row_rules[] = { ROW_RULES, { 0 } };
/* clang-format on */

/* A bare value in volumeMounts is a volume's name only if it has a path as its key. In an array it
 * could be anything. */
static void redact_array_of_mounts(cJSON *mounts)
{
	if (cJSON_IsArray(mounts))
		redact_by_rules(mounts, mount_array_rules);
}

static void redact_detail(cJSON *detail)
{
	redact_array_of_mounts(json_get(detail, "volumeMounts"));
	redact_by_rules(detail, detail_rules);
}

void redact_detail_to_row(cJSON *detail)
{
	redact_by_rules(detail, row_rules);
}

/* A row keeps the fields that we do not know, but not the secrets of a detail, should a server list
 * those. */
static void redact_rows(cJSON *rows)
{
	for (cJSON *row = rows->child; row; row = row->next) {
		cJSON *network = json_get(row, "network");

		if (network)
			redact_by_rules(network, network_rules);
		json_remove(row, "envdAccessToken");
		json_remove(row, "trafficAccessToken");
	}
}

bool detail_is_about(const cJSON *detail, const char *id, struct fault *fault)
{
	if (json_has_string(detail, "sandboxID", id))
		return true;
	return fail(fault, EIO, "the API answered about another sandbox; check the API's URL");
}

const struct route list_route = {
	.name = "listing",
	.redact = redact_rows,
	.is_right = cJSON_IsArray,
	.expected = "an array of sandboxes",
	.judges_key = true,
	.limit = 8,
	.priority = 2,
	.costly = true,
};

const struct route list_v1_route = {
	.name = "listing",
	.redact = redact_rows,
	.is_right = cJSON_IsArray,
	.expected = "an array of sandboxes",
	.judges_key = true,
	.priority = 2,
	.costly = true,
};

const struct route detail_route = {
	.name = "detail",
	.redact = redact_detail,
	.is_right = cJSON_IsString,
	.expected = "a sandbox",
	.member = "sandboxID",
	.secret = "envdAccessToken",
	.subject = "sandbox",
	.priority = 1,
};

static void add_parameter(struct buffer *path, const char *name, const char *value)
{
	char separator = strchr(path->data, '?') ? '&' : '?';

	buffer_format(path, "%c%s=", separator, name);
	text_add_url_encoded(path, value);
}

/* E2B decodes the metadata parameter three times, and other servers once or twice. A pair with one
 * of these characters would need an encoding for each time. */
static bool survives_any_decoding(const struct pair *pair)
{
	static const char special[] = "%&=+";

	return !strpbrk(pair->key, special) && !strpbrk(pair->value, special);
}

/* The store applies the whole filter again, including the pairs that are left out here. */
static void add_metadata(struct buffer *path, const struct filter *filter)
{
	struct buffer pairs = { 0 };

	for (size_t i = 0; i < filter->metadata.count; i++) {
		const struct pair *pair = &filter->metadata.items[i];

		if (!survives_any_decoding(pair))
			continue;
		if (pairs.size)
			buffer_add_char(&pairs, '&');
		buffer_format(&pairs, "%s=%s", pair->key, pair->value);
	}
	if (pairs.size)
		add_parameter(path, "metadata", pairs.data);
	buffer_free(&pairs);
}

static void add_paging(struct buffer *path, const struct page_query *query)
{
	buffer_format(path, "?limit=%d", ROWS_PER_PAGE);
	if (query->states != STATES_ALL)
		add_parameter(path, "state", states_names[query->states]);
	if (query->ascending)
		add_parameter(path, "order", "asc");
	if (query->ascending && query->started_after != ANY_TIME) {
		struct buffer time = { 0 };

		timestamp_print(&time, timestamp_from_micros(query->started_after), 6);
		add_parameter(path, "startedAfter", time.data);
		buffer_free(&time);
	}
	if (query->token)
		add_parameter(path, "nextToken", query->token);
}

struct request *request_list(struct e2b *api, const struct page_query *query,
			     struct handler handler, nanos now)
{
	struct buffer path = { 0 };

	if (query->route == &list_route) {
		buffer_add_string(&path, "/v2/sandboxes");
		add_paging(&path, query);
	} else {
		buffer_add_string(&path, "/sandboxes");
	}
	add_metadata(&path, &api->config->filter);
	return e2b_send(api, query->route, buffer_take(&path), NULL, handler, now);
}

struct request *request_detail(struct e2b *api, const char *id, struct handler handler, nanos now)
{
	return e2b_send(api, &detail_route, xformat("/sandboxes/%s", id), NULL, handler, now);
}
