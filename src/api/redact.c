#include "api/redact.h"

#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"

#define REDACTED "[redacted]"

static const struct rule *find_rule(const struct rule *rules, const char *key)
{
	for (; rules->key; rules++)
		if (strcmp(rules->key, "*") == 0 || (key && strcmp(rules->key, key) == 0))
			return rules;
	return NULL;
}

/* Whether anything of @value stays. */
static bool apply(const struct rule *rule, cJSON *value)
{
	bool container = cJSON_IsObject(value) || cJSON_IsArray(value);

	if (rule->within) {
		redact(value, rule->within);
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

void redact(cJSON *container, const struct rule *rules)
{
	for (cJSON *child = container->child, *next; child; child = next) {
		const struct rule *rule = find_rule(rules, child->string);

		next = child->next;
		if (!rule || !apply(rule, child))
			cJSON_Delete(cJSON_DetachItemViaPointer(container, child));
	}
}

void redact_nothing(cJSON *body)
{
	(void)body;
}
