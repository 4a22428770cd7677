#include "api/redact.h"

#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"

#define REDACTED "[redacted]"

enum action {
	KEEP_SCALAR, /* what has grown into an object may have grown a secret */
	KEEP_WHOLE,
	KEEP_EITHER, /* a scalar, or what the rules within allow */
	KEEP_NAME,
	KEEP_HOST, /* without any "user:password@" */
};

/* A list of rules ends in an empty one, which drops whatever reaches it. */
struct rule {
	const char *key; /* "*" is any member or element */
	enum action action;
	const struct rule *within;
};

/* clang-format off */
#define WITHIN(...) .within = (const struct rule[]){ __VA_ARGS__, { 0 } }
#define KEEP(name) { .key = (name) }

#define ROW_RULES                                                                                  \
	KEEP("alias"), KEEP("clientID"), KEEP("cpuCount"), KEEP("diskSizeMB"), KEEP("endAt"),      \
	KEEP("envdUnresponsiveAtPause"), KEEP("envdVersion"), KEEP("memoryMB"), KEEP("sandboxID"), \
	KEEP("startedAt"), KEEP("state"), KEEP("templateID"),                                      \
	{ "metadata", .action = KEEP_WHOLE },                                                      \
	{ "volumeMounts", WITHIN({ "*", WITHIN(KEEP("name"), KEEP("path")) }) }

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

static const struct rule row_rules[] = { ROW_RULES, { 0 } };
/* clang-format on */

static const struct rule *find_rule(const struct rule *rules, const char *key)
{
	for (; rules->key; rules++)
		if (strcmp(rules->key, "*") == 0 || (key && strcmp(rules->key, key) == 0))
			return rules;
	return NULL;
}

static void prune(cJSON *container, const struct rule *rules);

/* Whether anything of @value stays. */
static bool apply(const struct rule *rule, cJSON *value)
{
	bool container = cJSON_IsObject(value) || cJSON_IsArray(value);

	if (rule->within) {
		prune(value, rule->within);
		return container || cJSON_IsNull(value) || rule->action == KEEP_EITHER;
	}
	if (rule->action == KEEP_SCALAR || rule->action == KEEP_WHOLE)
		return !container || rule->action == KEEP_WHOLE;
	if (!cJSON_IsString(value))
		return false;
	const char *user_end = strrchr(value->valuestring, '@');

	if (rule->action == KEEP_NAME)
		replace_string(&value->valuestring, xstrdup(REDACTED));
	else if (user_end)
		replace_string(&value->valuestring, xstrdup(user_end + 1));
	return true;
}

static void prune(cJSON *container, const struct rule *rules)
{
	for (cJSON *child = container->child, *next; child; child = next) {
		const struct rule *rule = find_rule(rules, child->string);

		next = child->next;
		if (!rule || !apply(rule, child))
			cJSON_Delete(cJSON_DetachItemViaPointer(container, child));
	}
}

void redact_detail(cJSON *detail)
{
	prune(detail, detail_rules);
}

void redact_detail_to_row(cJSON *detail)
{
	prune(detail, row_rules);
}

void redact_rows(cJSON *rows)
{
	for (cJSON *row = rows->child; row; row = row->next) {
		if (!cJSON_IsObject(row))
			continue;
		cJSON *network = json_get(row, "network");

		if (network)
			prune(network, network_rules);
		cJSON_DeleteItemFromObjectCaseSensitive(row, "envdAccessToken");
		cJSON_DeleteItemFromObjectCaseSensitive(row, "trafficAccessToken");
	}
}
