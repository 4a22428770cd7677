#include "api/redact.h"

#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"

#define REDACTED "[redacted]"

/* @key is NULL for an element of an array. */
static const struct rule *find_rule(const struct rule *rules, const char *key)
{
	for (const struct rule *rule = rules; rule->key; rule++) {
		if (strcmp(rule->key, "*") == 0)
			return rule;
		if (key && strcmp(rule->key, key) == 0)
			return rule;
	}
	return NULL;
}

static bool is_container(const cJSON *value)
{
	return cJSON_IsObject(value) || cJSON_IsArray(value);
}

static bool allows(const struct rule *rule, const cJSON *value)
{
	if (rule->within && rule->action != KEEP_EITHER)
		return is_container(value) || cJSON_IsNull(value);

	switch (rule->action) {
	case KEEP_SCALAR:
		return !is_container(value);
	case KEEP_WHOLE:
	case KEEP_EITHER:
		return true;
	case KEEP_NAME:
	case KEEP_HOST:
		return cJSON_IsString(value);
	}
	return false;
}

static void cut_user(cJSON *address)
{
	const char *user_end = strrchr(address->valuestring, '@');

	if (user_end)
		replace_string(&address->valuestring, xstrdup(user_end + 1));
}

/* Cuts the secrets out of a @value that @rule allows. */
static void apply_rule(const struct rule *rule, cJSON *value)
{
	if (rule->within)
		redact_by_rules(value, rule->within);
	else if (rule->action == KEEP_NAME)
		replace_string(&value->valuestring, xstrdup(REDACTED));
	else if (rule->action == KEEP_HOST)
		cut_user(value);
}

void redact_by_rules(cJSON *container, const struct rule *rules)
{
	cJSON *next;

	for (cJSON *child = container->child; child; child = next) {
		const struct rule *rule = find_rule(rules, child->string);

		next = child->next;
		if (rule && allows(rule, child))
			apply_rule(rule, child);
		else
			cJSON_Delete(cJSON_DetachItemViaPointer(container, child));
	}
}

void redact_nothing(cJSON *body)
{
	(void)body;
}
