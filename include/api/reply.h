/* What an HTTP response means: a checked JSON body without secrets, or a fault. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>

#include "api/http.h"
#include "base/clock.h"
#include "base/fault.h"
#include "config/credentials.h"

enum route {
	ROUTE_LIST,	       /* an array of rows */
	ROUTE_DETAIL,	       /* one row, with more fields */
	ROUTE_LOGS,	       /* {"logs": [entry]} */
	ROUTE_METRICS_LATEST,  /* {"sandboxes": {id: sample}} */
	ROUTE_METRICS_HISTORY, /* an array of samples */
	ROUTE_COUNT,
};

struct reply {
	/* ENOENT: the API says that there is no such sandbox. EOPNOTSUPP: it has no such route. */
	struct fault fault;
	bool route_disowned; /* with EOPNOTSUPP: the API itself says so, and not just any 404 */
	long status;	     /* 0 if no whole response came */
	cJSON *body;	     /* in the route's shape; NULL with a fault */
	char *next_token;    /* NULL on the last page */
	nanos asked;	     /* when the request went out: the data is no older */
};

/* Fills in an all-zero @reply, which the caller frees. Masks the key in @response on the way. */
void reply_decode(struct reply *reply, enum route route, struct http_response *response,
		  const struct credentials *credentials);
void reply_free(struct reply *reply);
/* Fills in @fault as a 429 does. */
void reply_rate_limited(struct fault *fault);
