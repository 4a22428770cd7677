#include "api/reply.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/redact.h"
#include "base/json.h"
#include "base/secret.h"

#define URL_ADVICE "check the API's URL, and on a public network sign in to it first"

static const struct shape {
	const char *name;
	const char *member; /* where the data is; NULL if it is the body itself */
	cJSON_bool (*is_right)(const cJSON *data);
	const char *expected;
	void (*redact)(cJSON *body);
} shapes[ROUTE_COUNT] = {
	[ROUTE_LIST] = { "listing", NULL, cJSON_IsArray, "an array of sandboxes", redact_rows },
	[ROUTE_DETAIL] = { "detail", "sandboxID", cJSON_IsString, "a sandbox", redact_detail },
	[ROUTE_LOGS] = { "logs", "logs", cJSON_IsArray, "a list of log entries", NULL },
	[ROUTE_METRICS_LATEST] = { "metrics", "sandboxes", cJSON_IsObject, "a set of samples",
				   NULL },
	[ROUTE_METRICS_HISTORY] = { "metrics", NULL, cJSON_IsArray, "an array of samples", NULL },
};

void reply_rate_limited(struct fault *fault)
{
	fault_set(fault, EIO,
		  "the API's rate limit is used up (HTTP 429); wait, and raise ttl if it recurs");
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

/* @said is the message of the API's own error body, or NULL if something else has answered. */
static void explain_status(struct reply *reply, enum route route, const char *said,
			   const struct credentials *credentials)
{
	bool no_route = said && strstr(said, "no matching operation");
	const char *name = shapes[route].name;
	struct fault *fault = &reply->fault;
	long status = reply->status;

	reply->route_disowned = no_route;
	if (status == 401 || status == 403)
		explain_refusal(fault, status, said, credentials);
	else if (status == 404 && route == ROUTE_DETAIL && said && !no_route)
		fault_set(fault, ENOENT, "the sandbox no longer exists");
	else if (no_route || (status == 404 && route != ROUTE_DETAIL))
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
		reply_rate_limited(fault);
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

static bool check_body(const struct shape *shape, const cJSON *body, const char *text,
		       const struct fault *syntax, struct fault *fault)
{
	char first = text[strspn(text, " \t\r\n")];

	if (!body)
		return fail(fault, EIO, "the API's reply is %s; " URL_ADVICE,
			    first == '<' ? "HTML, not JSON"
			    : first	 ? syntax->message
					 : "empty, not JSON");
	const cJSON *data = shape->member ? json_get(body, shape->member) : body;

	return shape->is_right(data) ||
	       fail(fault, EIO, "the API's reply is %s, not %s; " URL_ADVICE,
		    cJSON_IsObject(body) ? "an object" : "other JSON", shape->expected);
}

void reply_decode(struct reply *reply, enum route route, struct http_response *response,
		  const struct credentials *credentials)
{
	const struct shape *shape = &shapes[route];
	struct buffer *text = &response->body;
	struct fault syntax;

	if (response->fault.code) {
		reply->fault = response->fault;
		return;
	}
	/* A server may echo the key, and people put it in metadata. */
	secret_mask(text->data, text->size, credentials->secret);
	cJSON *body = json_parse(text->data, text->size, &syntax);

	reply->status = response->status;
	if (reply->status != 200) {
		explain_status(reply, route, json_get_string(body, "message"), credentials);
	} else if (check_body(shape, body, text->data, &syntax, &reply->fault)) {
		if (shape->redact)
			shape->redact(body);
		reply->body = body;
		reply->next_token = http_header(response, "X-Next-Token");
		return;
	}
	cJSON_Delete(body);
}

void reply_free(struct reply *reply)
{
	cJSON_Delete(reply->body);
	free(reply->next_token);
}
