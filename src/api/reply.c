#include "api/reply.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/secret.h"

#define REDACTED "[redacted]"
#define URL_ADVICE "check the API's URL, and on a public network sign in to it first"

static const struct rule *find_rule(const struct rule *rules, const char *key)
{
	for (; rules->key; rules++)
		if (strcmp(rules->key, "*") == 0 || (key && strcmp(rules->key, key) == 0))
			return rules;
	return NULL;
}

/* Whether anything of @value stays. */
static bool apply_rule(const struct rule *rule, cJSON *value)
{
	bool container = cJSON_IsObject(value) || cJSON_IsArray(value);

	if (rule->within) {
		redact_by_rules(value, rule->within);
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

void redact_by_rules(cJSON *container, const struct rule *rules)
{
	for (cJSON *child = container->child, *next; child; child = next) {
		const struct rule *rule = find_rule(rules, child->string);

		next = child->next;
		if (!rule || !apply_rule(rule, child))
			cJSON_Delete(cJSON_DetachItemViaPointer(container, child));
	}
}

void redact_nothing(cJSON *body)
{
	(void)body;
}

static void explain_refusal(struct fault *fault, long status, const char *said,
			    const struct credentials *credentials)
{
	static const char *const renewals[] = {
		[CREDENTIALS_VARIABLE] =
			"set it to a current key from the E2B dashboard and mount again",
		[CREDENTIALS_KEY_FILE] = "save a current key from the E2B dashboard there",
		[CREDENTIALS_LOGIN] = "run `e2b auth login` again",
	};
	bool token = credentials->kind == CREDENTIALS_TOKEN;

	if (status == 403 && !said)
		fault_set(fault, EACCES,
			  "a firewall or proxy denies access to the API (HTTP 403); " URL_ADVICE);
	else if (status == 403)
		fault_set(fault, EACCES,
			  "the API denies access to the team of the %s from %s (HTTP 403: %.120s); "
			  "check the team's standing and billing in the E2B dashboard",
			  token ? "token" : "key", credentials->source, said);
	else if (token)
		fault_set(
			fault, EACCES,
			"the API rejected the token from %s (HTTP 401): it has expired, or is not "
			"for this team_id; save a renewed token there",
			credentials->source);
	else
		fault_set(fault, EACCES, "the API rejected the key from %s (HTTP 401); %s",
			  credentials->source, renewals[credentials->kind]);
}

static bool mentions(const char *said, const char *words)
{
	return said && words && strstr(said, words);
}

/* @said is the message of the API's own error body, or NULL if something else has answered. */
static void explain_status(struct reply *reply, const struct route *route, const char *said,
			   const struct credentials *credentials)
{
	bool no_route =
		mentions(said, "no matching operation") || mentions(said, route->says_absent);
	const char *name = route->name;
	struct fault *fault = &reply->fault;
	long status = reply->status;

	snprintf(reply->said, sizeof(reply->said), "%s", said ? said : "");
	reply->route_disowned = no_route;
	reply->limits_one_object = status == 429 && mentions(said, route->says_limits_one);
	if (status == 403 && said && route->if_denied)
		fault_set(fault, EACCES, "the API denies the %s request (HTTP 403: %.120s); %s",
			  name, said, route->if_denied);
	else if (status == 401 || status == 403)
		explain_refusal(fault, status, said, credentials);
	else if (status == 404 && route->subject && said && !no_route)
		fault_set(fault, ENOENT, "the %s no longer exists", route->subject);
	else if (no_route || (status == 404 && !route->subject))
		fault_set(fault, EOPNOTSUPP,
			  "the server has no %s route (HTTP %ld); check the API's URL, or upgrade "
			  "the server",
			  name, status);
	else if (status >= 300 && status < 400)
		fault_set(fault, EIO,
			  "the API answered with a redirect (HTTP %ld), which is not followed as "
			  "the key would go along; " URL_ADVICE,
			  status);
	else if (status == 429)
		throttle_explain(fault, "the API");
	else if (status >= 500)
		fault_set(fault, EIO,
			  "the API failed on the %s route (HTTP %ld); try again, and check the "
			  "service's status if it lasts",
			  name, status);
	else
		fault_set(fault, EIO,
			  "the API refused the %s request (HTTP %ld: %.120s); check the API's URL "
			  "and the options",
			  name, status, said ? said : "no reason given");
}

static bool check_body(const struct route *route, const cJSON *body, const char *text,
		       const struct fault *syntax, struct fault *fault)
{
	char first = text[strspn(text, " \t\r\n")];

	if (!body)
		return fail(fault, EIO, "the API's reply is %s; " URL_ADVICE,
			    first == '<' ? "HTML, not JSON"
			    : first	 ? syntax->message
					 : "empty, not JSON");
	const cJSON *data = route->member ? json_get(body, route->member) : body;

	return route->is_right(data) ||
	       fail(fault, EIO, "the API's reply is %s, not %s; " URL_ADVICE,
		    cJSON_IsObject(body) ? "an object" : "other JSON", route->expected);
}

static bool is_accepted(const struct route *route, long status)
{
	return status == 200 || (status && status == route->accepted);
}

void reply_decode(struct reply *reply, const struct route *route,
		  const struct credentials *credentials)
{
	struct buffer *text = &reply->response->body;
	struct fault syntax;

	if (reply->response->too_large)
		fault_set(&reply->fault, EIO, "%s, or narrow the mount with a filter",
			  reply->response->fault.message);
	if (reply->fault.code)
		return;
	/* A server may echo the key, and people put it in metadata. */
	secret_mask(text->data, text->size, credentials->secret);
	cJSON *body = json_parse(text->data, text->size, &syntax);
	const char *said = json_get_string(body, "message");

	if (reply->status == 404 && mentions(said, route->says_empty)) {
		reply->body = cJSON_CreateArray();
	} else if (!is_accepted(route, reply->status)) {
		explain_status(reply, route, said, credentials);
	} else if (route->is_right && check_body(route, body, text->data, &syntax, &reply->fault)) {
		const char *secret = route->secret ? json_get_string(body, route->secret) : NULL;

		reply->secret = secret ? xstrdup(secret) : NULL;
		route->redact(body);
		reply->body = body;
		return;
	}
	cJSON_Delete(body);
}
