/* A service is a server that the queue sends requests to: the API, or one sandbox. A lane is a set
 * of its requests that share limits, such as those for one route. This module decides whether a
 * request may go out now, and if not, what holds it back. */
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
	nanos served; /* when it last got anything but an error that may pass */
	unsigned in_flight;
	unsigned paused;	     /* how many of those are streams that wait for their readers */
	bool connections_are_scarce; /* the server has named a limit */
};

/* What keeps a request from going on. */
enum hold {
	HOLD_NONE,
	HOLD_READER,	 /* it is a stream, and its reader is not reading */
	HOLD_CLOSED,	 /* its lane is closed */
	HOLD_RATE_LIMIT, /* the server has asked for a wait, as by Retry-After */
	HOLD_BACKOFF,	 /* its last attempt has failed */
	HOLD_OUTAGE,	 /* it is a guess, and its lane is failing */
	HOLD_CONNECTION, /* as many requests are in flight as may be */
	HOLD_PACE,	 /* the mount has had its share of the route's rate limit */
	HOLD_BUDGET,
};

struct turn {
	enum hold hold;
	nanos time; /* when that hold ends; FOREVER if it takes an event to end it */
};

/* Tells when it is the turn of @request, which is not in flight. */
struct turn lane_next_turn(const struct request *request, nanos now);
/* Whether the limits leave room for a second copy of @request, which is in flight. */
bool lane_has_room_for_hedge(const struct request *request, nanos now);
/* Counts one request against the rate limit and the budget. */
void lane_charge(struct lane *lane, nanos now);
/* Charges for @request, which nothing holds back, and counts it as in flight. */
void lane_take_turn(struct request *request, nanos now);
/* Stops counting @request as in flight, if it was. */
void lane_end_turn(struct request *request);
/* Leaves half of the connections that the server allows to others. */
void lane_learn_connection_limit(struct lane *lane, unsigned server_limit);
/* Returns the reason for @hold in words, for the log. */
const char *hold_describe(enum hold hold);
