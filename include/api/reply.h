/* Turns a response of the API into a checked and redacted body, or into a fault. Other servers
 * imitate the API with fewer routes and other errors, so this is also the one place that decides
 * whether a server lacks a route, and whether a refusal is the fault of the key. */
#pragma once
#include "api/redact.h"
#include "config/credentials.h"
#include "http/queue.h"

/* How one route of the API is requested, limited and decoded. Each route has its own throttle, as
 * the service limits each separately. A field that is left out gets the default named here. */
struct route {
	const char *name;
	/* Cuts the secrets out of a body. There is no default, so that nobody forgets to decide. */
	void (*redact)(cJSON *body);
	cJSON_bool (*is_right)(const cJSON *data); /* default: the body is not read */
	const char *expected;			   /* what .is_right accepts, in words */
	const char *member;			   /* where the data is; default: the body itself */
	const char *secret;	/* a member that is kept as the reply's .secret before redaction */
	const char *subject;	/* what a 404 may be about, such as "sandbox"; default: the route */
	const char *says_empty; /* part of the message of an error that stands for an empty array */
	const char *says_absent;     /* the same, where it means that the server lacks the route */
	const char *says_limits_one; /* the same, for a 429 that concerns only the subject */
	const char *if_denied;	     /* the remedy for a 403, where that need not concern the key */
	/* Every server opens this route to every good key. A 401 from any other route may only mean
	 * that the server wants another kind of credential there. */
	bool judges_key;
	const char *method; /* default: GET. Any other request never arrives twice. */
	long accepted;	    /* the status of a success, beside 200 */
	unsigned limit;	    /* of its requests in flight; default: all */
	/* Two of the requests in flight are reserved for a refresh of the listing, so that stuck
	 * logs cannot hold it up. This is how many of those two the route may use. */
	unsigned priority;
	bool costly;   /* the server works hard on it, so a slow request is not sent twice */
	nanos timeout; /* default: the timeout option */
};

/* What the replies so far have shown about the key. */
enum key_standing {
	KEY_UNTRIED,
	KEY_ACCEPTED, /* it has worked since a route that judges keys last refused it */
	KEY_REFUSED,
};

/* Completes @reply from its .response, in which it masks the key, and brings *@standing up to date.
 * The fault is EOPNOTSUPP, and is not retried, if the server lacks the route. The caller deletes
 * the body. */
void reply_decode(struct reply *reply, const struct route *route,
		  const struct credentials *credentials, enum key_standing *standing);
/* Fills in @fault to say that the API has rejected @credentials, and how to renew them. */
void reply_blame_key(struct fault *fault, const struct credentials *credentials);
