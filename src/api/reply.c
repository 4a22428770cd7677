#include "api/reply.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/secret.h"

#define URL_ADVICE "check the API's URL, and on a public network sign in to it first"

/* A response whose status is not that of a success, with all that is needed to explain it. */
struct error {
	long status;
	const char *said; /* the server's message, or NULL if the body is not an error in JSON */
	const struct route *route;
	const struct credentials *credentials;
	enum key_standing standing;
};

enum route_presence {
	ROUTE_PRESENT,
	ROUTE_NOT_FOUND, /* The 404 does not say what is missing, so it may be a gateway's slip. */
	ROUTE_DISOWNED,	 /* The server itself says that it lacks the route. */
};

/* How the service and common web frameworks word the 404 for a request that reaches no handler. */
static const char *const words_for_no_route[] = {
	"no matching operation",
	"method not allowed",
	"route",
	"endpoint",
	"no handler",
	"page not found",
	"cannot get /",
	"cannot post /",
	"cannot delete /",
	"not implemented",
	"not supported",
};

/* Lends the message of an error's @body, or gives NULL. The service uses the first of these names,
 * and the frameworks of other servers use the rest. */
static const char *find_message(const cJSON *body)
{
	static const char *const names[] = { "message", "error", "detail" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *message = json_get_string(body, names[i]);

		if (message)
			return message;
	}
	return NULL;
}

static bool mentions(const char *said, const char *words)
{
	return said && words && strcasestr(said, words);
}

static const char *reason_of(const struct error *error)
{
	return error->said ? error->said : "no reason given";
}

/* Tells what a 404 is about: the route, or the thing that was asked for. */
static enum route_presence interpret_not_found(const char *said, const char *subject)
{
	/* A framework that has found no handler may send only the name of the status. */
	if (!said || strcmp(said, "Not Found") == 0)
		return ROUTE_NOT_FOUND;
	/* The rest of such a message quotes a name, which may contain any of the words below. */
	if (subject && strncasecmp(said, subject, strlen(subject)) == 0)
		return ROUTE_PRESENT;
	for (size_t i = 0; i < COUNT_OF(words_for_no_route); i++) {
		if (mentions(said, words_for_no_route[i]))
			return ROUTE_DISOWNED;
	}
	return subject ? ROUTE_PRESENT : ROUTE_NOT_FOUND;
}

/* This alone decides that a server lacks a route. */
static enum route_presence judge_route(const struct error *error)
{
	if (error->status == 405 || error->status == 501)
		return ROUTE_DISOWNED;
	if (mentions(error->said, error->route->says_absent))
		return ROUTE_DISOWNED;
	/* Very old versions of the service send their words for an unknown route with a 400. */
	if (error->status == 400 && mentions(error->said, "no matching operation"))
		return ROUTE_DISOWNED;
	if (error->status == 404)
		return interpret_not_found(error->said, error->route->subject);
	return ROUTE_PRESENT;
}

static const char *kind_of(const struct credentials *credentials)
{
	return credentials->kind == CREDENTIALS_TOKEN ? "token" : "key";
}

void reply_blame_key(struct fault *fault, const struct credentials *credentials)
{
	static const char *const renewals[] = {
		[CREDENTIALS_VARIABLE] =
			"set it to a current key from the E2B dashboard and mount again",
		[CREDENTIALS_KEY_FILE] = "save a current key from the E2B dashboard there",
		[CREDENTIALS_LOGIN] = "run `e2b auth login` again",
	};

	if (credentials->kind == CREDENTIALS_TOKEN)
		fault_set(
			fault, EACCES,
			"the API rejected the token from %s (HTTP 401): it has expired, or is not "
			"for this team_id; save a renewed token there",
			credentials->source);
	else
		fault_set(fault, EACCES, "the API rejected the key from %s (HTTP 401); %s",
			  credentials->source, renewals[credentials->kind]);
}

static void explain_unauthorized(struct fault *fault, const struct error *error)
{
	const char *kind = kind_of(error->credentials);

	switch (error->standing) {
	case KEY_UNTRIED:
		fault_set(fault, EACCES,
			  "the API refuses access to the %s route (HTTP 401: %.120s); list the "
			  "sandboxes to see whether the %s from %s works at all",
			  error->route->name, reason_of(error), kind, error->credentials->source);
		break;
	case KEY_ACCEPTED:
		fault_set(
			fault, EACCES,
			"the API refuses access to the %s route (HTTP 401: %.120s), though the %s "
			"has worked so far; if the sandboxes can still be listed, ask the "
			"server's operator to open that route",
			error->route->name, reason_of(error), kind);
		break;
	case KEY_REFUSED:
		reply_blame_key(fault, error->credentials);
		break;
	}
}

static void explain_denial_of_route(struct fault *fault, const struct error *error)
{
	const char *remedy = "check the team's standing, and whether it may use that route";

	if (!error->said)
		remedy = "check whether a firewall or proxy blocks that route";
	else if (error->route->if_denied)
		remedy = error->route->if_denied;
	fault_set(fault, EACCES, "the API denies the %s request (HTTP 403: %.120s); %s",
		  error->route->name, reason_of(error), remedy);
}

static void explain_forbidden(struct fault *fault, const struct error *error)
{
	if (error->standing != KEY_REFUSED)
		explain_denial_of_route(fault, error);
	else if (!error->said)
		fault_set(fault, EACCES,
			  "a firewall or proxy denies access to the API (HTTP 403); " URL_ADVICE);
	else
		fault_set(fault, EACCES,
			  "the API denies access to the team of the %s from %s (HTTP 403: %.120s); "
			  "check the team's standing and billing in the E2B dashboard",
			  kind_of(error->credentials), error->credentials->source, error->said);
}

/* Explains an @error from a route that the server has. */
static void explain_status(struct fault *fault, const struct error *error)
{
	const struct route *route = error->route;
	long status = error->status;

	if (status == 401)
		explain_unauthorized(fault, error);
	else if (status == 403)
		explain_forbidden(fault, error);
	else if (status == 404)
		fault_set(fault, ENOENT, "the %s no longer exists", route->subject);
	else if (status == 429)
		throttle_explain(fault, "the API");
	else if (status / 100 == 3)
		fault_set(
			fault, EIO,
			"the API answered the %s request with a redirect (HTTP %ld), which is not "
			"followed as the key would go along; " URL_ADVICE,
			route->name, status);
	else if (status >= 500)
		fault_set(fault, EIO,
			  "the API failed on the %s route (HTTP %ld); try again, and check the "
			  "service's status if it lasts",
			  route->name, status);
	else
		fault_set(fault, EIO,
			  "the API refused the %s request (HTTP %ld: %.120s); check the API's URL "
			  "and the options",
			  route->name, status, reason_of(error));
}

static void take_error(struct reply *reply, const struct error *error)
{
	enum route_presence presence = judge_route(error);

	if (error->said)
		snprintf(reply->said, sizeof(reply->said), "%s", error->said);
	if (error->status == 429)
		reply->limits_one_object = mentions(error->said, error->route->says_limits_one);
	if (presence == ROUTE_PRESENT) {
		explain_status(&reply->fault, error);
		return;
	}
	reply->route_disowned = presence == ROUTE_DISOWNED;
	reply->retry = RETRY_NEVER;
	fault_set(
		&reply->fault, EOPNOTSUPP,
		"the server has no %s route (HTTP %ld); check the API's URL, or upgrade the server",
		error->route->name, error->status);
}

/* Says in words why @text did not parse. */
static const char *describe_unparsed(const char *text, const struct fault *syntax)
{
	char first = text[strspn(text, " \t\r\n")];

	if (first == '<')
		return "HTML, not JSON";
	if (first == '\0')
		return "empty, not JSON";
	return syntax->message;
}

static const char *describe_value(const cJSON *value)
{
	if (cJSON_IsObject(value))
		return "an object";
	if (cJSON_IsArray(value))
		return "an array";
	return "a single value";
}

/* Valid JSON comes from a server that means to be the API, so it gets no advice about networks. */
static bool check_shape(const struct route *route, const cJSON *body, struct fault *fault)
{
	static const char remedy[] = "check that the server implements this route as E2B does";

	if (!route->member) {
		if (route->is_right(body))
			return true;
		return fail(fault, EIO, "the API's reply on the %s route is %s, not %s; %s",
			    route->name, describe_value(body), route->expected, remedy);
	}
	if (route->is_right(json_get(body, route->member)))
		return true;
	return fail(fault, EIO,
		    "the API's reply on the %s route is %s with no usable \"%s\", not %s; %s",
		    route->name, describe_value(body), route->member, route->expected, remedy);
}

static void take_body(struct reply *reply, const struct route *route)
{
	const struct buffer *text = &reply->response->body;
	struct fault syntax;
	cJSON *body = json_parse(text->data, text->size, &syntax);

	if (!body && syntax.code == ENOMEM) {
		fault_set_no_memory(&reply->fault, "the API");
		return;
	}
	if (!body) {
		fault_set(&reply->fault, EIO, "the API's reply on the %s route is %s; " URL_ADVICE,
			  route->name, describe_unparsed(text->data, &syntax));
		return;
	}
	if (!check_shape(route, body, &reply->fault)) {
		cJSON_Delete(body);
		return;
	}
	const char *secret = route->secret ? json_get_string(body, route->secret) : NULL;

	if (secret)
		reply->secret = xstrdup(secret);
	route->redact(body);
	reply->body = body;
}

static void decode_error(struct reply *reply, const struct route *route,
			 const struct credentials *credentials, enum key_standing standing)
{
	const struct buffer *text = &reply->response->body;
	struct fault syntax;
	cJSON *body = json_parse(text->data, text->size, &syntax);
	/* Such a 404 may have been about either the route or the thing. */
	bool is_garbled = !body && text->data[0] == '{';
	const struct error error = {
		.status = reply->status,
		.said = find_message(body),
		.route = route,
		.credentials = credentials,
		.standing = standing,
	};

	if (error.status == 404 && mentions(error.said, route->says_empty))
		reply->body = cJSON_CreateArray();
	else if (error.status == 404 && is_garbled)
		fault_set(&reply->fault, EIO,
			  "the API's reply on the %s route (HTTP 404) is %s; " URL_ADVICE,
			  route->name, syntax.message);
	else
		take_error(reply, &error);
	cJSON_Delete(body);
}

static bool is_success(const struct route *route, long status)
{
	return status == 200 || (route->accepted && status == route->accepted);
}

static enum key_standing next_standing(enum key_standing standing, const struct route *route,
				       long status)
{
	bool refused = status == 401 || status == 403;

	if (is_success(route, status))
		return KEY_ACCEPTED;
	if (refused && route->judges_key)
		return KEY_REFUSED;
	return standing;
}

void reply_decode(struct reply *reply, const struct route *route,
		  const struct credentials *credentials, enum key_standing *standing)
{
	struct buffer *text = &reply->response->body;

	if (reply->response->too_large)
		fault_set(&reply->fault, EIO, "%s, or narrow the mount with a filter",
			  reply->response->fault.message);
	if (reply->fault.code)
		return;
	/* A server may echo the key, and people put it in metadata. */
	secret_mask(text->data, text->size, credentials->secret);
	*standing = next_standing(*standing, route, reply->status);
	if (!is_success(route, reply->status))
		decode_error(reply, route, credentials, *standing);
	else if (route->is_right)
		take_body(reply, route);
}
