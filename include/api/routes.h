/* The one table of the API's routes: how each is asked, limited and decoded. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>

#include "base/clock.h"

#define API_MOST_IN_FLIGHT 16

enum route {
	ROUTE_LIST,	       /* an array of rows */
	ROUTE_LIST_V1,	       /* the same, of all the running at once */
	ROUTE_DETAIL,	       /* one row, with more fields */
	ROUTE_LOGS,	       /* {"logs": [entry]} */
	ROUTE_METRICS_LATEST,  /* {"sandboxes": {id: sample}} */
	ROUTE_METRICS_HISTORY, /* an array of samples */
	ROUTE_TEAM_EVENTS,     /* an array of lifecycle events */
	ROUTE_SANDBOX_EVENTS,  /* the same, of one sandbox */
	/* The rest change a sandbox, and their replies are not read. */
	ROUTE_REFRESH,
	ROUTE_TIMEOUT,
	ROUTE_PAUSE,
	ROUTE_RESUME,
	ROUTE_KILL,
	ROUTE_COUNT,
};

/* A field that is left out gets the default named here. */
struct route_spec {
	const char *name;
	cJSON_bool (*is_right)(const cJSON *data); /* default: the body is not read */
	const char *expected;			   /* what .is_right accepts, in words */
	const char *member;			   /* where the data is; default: the body itself */
	void (*redact)(cJSON *body);
	const char *says_empty; /* part of the message of an error that stands for an empty array */
	const char *says_absent; /* the same, where it means that the server lacks the route */
	const char *method;	 /* default: GET. Any other request is sent only once. */
	long accepted[2];	 /* the statuses of a success, beside 200 */
	bool names_sandbox;	 /* the API's own 404 means that the sandbox does not exist */
	unsigned limit;		 /* of its requests in flight; default: all */
	unsigned reserve;	 /* places in flight that it leaves to other routes */
	nanos timeout;		 /* default: the timeout option */
};

extern const struct route_spec routes[ROUTE_COUNT];
