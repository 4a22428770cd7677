/* Turns a response of the API into a checked body without secrets, or into a fault. */
#pragma once
#include "config/credentials.h"
#include "http/queue.h"

/* How one route of the API is asked, limited and decoded. Each route has its own pace, as the
 * service limits each separately. A field that is left out gets the default named here. */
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
	/* How many of the last two places in flight it may take. They are kept for a refresh of the
	 * listing, which needs two at once, so that stuck logs cannot hold it up. */
	unsigned priority;
	bool costly;   /* the server works hard on it, so a slow request is not sent twice */
	nanos timeout; /* default: the timeout option */
};

/* Fills in @reply from its .response, in which it masks the key. The caller deletes the body. */
void reply_decode(struct reply *reply, const struct route *route,
		  const struct credentials *credentials);
