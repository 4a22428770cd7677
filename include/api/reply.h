/* Turns a response of the API into a checked body, or into a fault. Secrets are cut out of the body
 * by allowlist, before any feature sees it. */
#pragma once
#include "config/credentials.h"
#include "http/queue.h"

enum keep {
	KEEP_SCALAR, /* dropped if it has become a container, which may hide a secret */
	KEEP_WHOLE,
	KEEP_EITHER, /* a scalar, or what the rules within allow */
	KEEP_NAME,   /* the value becomes "[redacted]" */
	KEEP_HOST,   /* without any "user:password@" */
};

/* A list of rules ends in an empty one, which drops whatever reaches it. */
struct rule {
	const char *key; /* "*" is any member or element */
	enum keep action;
	const struct rule *within;
};

/* clang-format off */
#define KEEP(name) { .key = (name) }
#define WITHIN(...) .within = (const struct rule[]){ __VA_ARGS__, { 0 } }
/* clang-format on */

/* How one route of the API is requested, limited and decoded. Each route has its own throttle, as
 * the service limits each separately. A field that is left out gets the default named here. */
struct route {
	const char *name;
	/* Cuts the secrets out of a body. There is no default, so that nobody forgets to decide. */
	void (*redact)(cJSON *body);
	cJSON_bool (*is_right)(const cJSON *data); /* default: the body is not read */
	const char *expected;			   /* what .is_right accepts, in words */
	const char *member;			   /* where the data is; default: the body itself */
	const char *secret;  /* a member that is kept as the reply's .secret before redaction */
	const char *subject; /* what does not exist after the API's own 404; default: the route */
	const char *says_empty; /* part of the message of an error that stands for an empty array */
	const char *says_absent;     /* the same, where it means that the server lacks the route */
	const char *says_limits_one; /* the same, for a 429 that concerns only the subject */
	const char *if_denied;	     /* the remedy for a 403, where that need not concern the key */
	const char *method;	     /* default: GET. Any other request is sent only once. */
	long accepted;		     /* the status of a success, beside 200 */
	unsigned limit;		     /* of its requests in flight; default: all */
	/* Two of the requests in flight are reserved for a refresh of the listing, so that stuck
	 * logs cannot hold it up. This is how many of those two the route may use. */
	unsigned priority;
	bool costly;   /* the server works hard on it, so a slow request is not sent twice */
	nanos timeout; /* default: the timeout option */
};

/* Completes @reply from its .response, in which it masks the key. The caller deletes the body. */
void reply_decode(struct reply *reply, const struct route *route,
		  const struct credentials *credentials);

/* Drops from @container all that @rules do not allow. */
void redact_by_rules(cJSON *container, const struct rule *rules);
/* The .redact of a route whose replies hold no secret, or are shown only by named fields. */
void redact_nothing(cJSON *body);
