/* A service is a server that the queue sends requests to: the API, or one sandbox. A lane is a set
 * of its requests that share limits, such as those for one route. turn.h decides by those limits
 * when a request may go out. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "http/budget.h"
#include "http/outage.h"
#include "http/throttle.h"

struct reply;
struct request;

/* The owner sets the first four. The rest start as zeroes. */
struct service {
	const char *name; /* for messages, as in "the API" */
	/* Brings the headers up to date before each attempt. May be NULL. */
	void (*sign)(struct request *request);
	/* Completes @reply from its .response. It has the status, and the fault and the kind of
	 * retry that HTTP alone implies. */
	void (*decode)(const struct request *request, struct reply *reply);
	struct budget *budget; /* several services may share one */

	unsigned in_flight; /* not counting .once requests, which only their lanes limit */
	uint64_t sent;	    /* retries included */
};

/* The owner sets the first five, and may change them at any time. The rest start as zeroes. */
struct lane {
	struct service *service;
	unsigned limit;	  /* of its own requests in flight */
	unsigned ceiling; /* it sends one at a time while the service has this many in flight */
	bool urgent;	  /* its requests come first when the budget is short */
	bool closed;	  /* nothing may go out for now, not even a retry or a hedge */

	struct throttle throttle;
	struct outage outage;
	/* The request that failed last, while it is being tried again; or NULL. Guesses wait for
	 * its outcome, so that a failing server is not sent dozens of requests in vain. */
	const struct request *probe;
	nanos served; /* when it last got anything but an error that may pass */
	unsigned in_flight;
	unsigned paused;	     /* how many of those are streams that wait for their readers */
	bool connections_are_scarce; /* the server has named a limit */
};

/* Counts one request against the rate limit and the budget. */
void lane_charge(struct lane *lane, nanos now);
/* Leaves half of the connections that the server allows to others. */
void lane_learn_connection_limit(struct lane *lane, unsigned server_limit);
