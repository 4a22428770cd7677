/* Every request goes through this queue, so that none can overload a server or wait without end.
 * It limits how many are in flight, obeys rate limits, retries and enforces deadlines. It knows no
 * service: each one brings its own headers and its own way to decode a response. */
#pragma once
#include <cJSON.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "http/throttle.h"

#define REPLY_SAID_SIZE 200

struct queue;
struct request;

struct reply {
	/* ENOENT: the service says that there is no such thing. EOPNOTSUPP: it lacks the route. */
	struct fault fault;
	bool route_disowned; /* with EOPNOTSUPP: the service itself says so, and not just any 404 */
	bool transient; /* the fault may not happen twice; a service's .decode may overrule this */
	bool limits_one_object; /* .decode sets it for a 429 that must not hold back the lane */
	long status;		/* 0 if no whole response came */
	cJSON *body;  /* NULL with a fault, and for a route that does not answer in JSON */
	char *secret; /* what .decode cut out of .body for the handler; the queue wipes it */
	char said[REPLY_SAID_SIZE]; /* the service's own words for a fault, if .decode keeps them */
	struct http_response *response; /* NULL after a timeout */
	nanos asked; /* when the request went out, so the data is no older; 0 if it never did */
};

struct handler {
	/* Called once, from queue_run(), unless the request is cancelled. The request must not be
	 * cancelled any more. @reply is on loan for the call, and its body may be edited. */
	void (*on_reply)(void *context, struct reply *reply, nanos now);
	void *context;
	/* Nobody waits for it: it yields to the rate limit, and its time runs once it is sent. */
	bool background;
	bool patient; /* it waits out a Retry-After, however long that is */
};

struct service {
	const char *name; /* for messages, as in "the API" */
	/* Brings the headers up to date before each attempt. May be NULL. */
	void (*sign)(struct request *request);
	/* Completes @reply from its .response, whose status and fault it already has. Returns true
	 * if the service has just mended the cause of a fault, so that a retry should work. */
	bool (*decode)(const struct request *request, struct reply *reply);
	unsigned in_flight; /* not counting .once requests, which only their lanes limit */
	uint64_t sent;	    /* retries included */
	nanos heard;	    /* when it last sent us anything */
};

/* The requests that share a set of limits, such as those for one route. */
struct lane {
	struct service *service;
	struct throttle throttle;
	unsigned limit;	  /* of its own requests in flight */
	unsigned ceiling; /* it sends nothing while the service has this many in flight */
	bool closed;	  /* its service lets nothing go out for now, not even a retry or a hedge */
	unsigned in_flight;
	/* A request that failed in spite of retries is not retried the next time. Once several
	 * different ones have failed in a row, none in the lane is retried until one succeeds. */
	uint64_t last_failed; /* a hash of its URL and body */
	unsigned failures;
};

struct request {
	/* The queue frees its URL and body, and wipes and frees its headers. It sets .peer and
	 * .on_data, and takes a .largest_reply of 0 for HTTP_MAX_BODY. */
	struct http_request http;
	struct lane *lane; /* must outlive the request */
	nanos timeout;	   /* bounds silence and retries, but never a transfer that keeps moving */
	bool costly; /* the server works hard on it and cannot cancel it, so it never runs twice */
	struct handler handler;
	/* If set, the request is a stream: the body of a 2xx is lent to this function as it
	 * arrives, with the handler's context, and .on_reply follows. It may pause or cancel any
	 * request. Once it has been called there is no retry, so after a transient fault the owner
	 * asks anew. */
	void (*on_data)(void *context, const struct http_response *response, const char *data,
			size_t size, nanos now);

	/* The queue writes the rest. Others may read .asked, which is 0 until it has gone out. */
	TAILQ_ENTRY(request) link;
	struct queue *queue;
	struct http_transfer *transfer; /* NULL while queued */
	struct http_transfer *hedge;	/* a copy on a new connection, if the first stays silent */
	nanos asked, not_before, hedge_at, deadline;
	unsigned retries;
	bool streaming, paused; /* the first is set once .on_data has been called */
};

/* As http_new(). */
struct queue *queue_new(const char *ca_file, struct fault *fault);
/* Every request must have ended. NULL is fine. */
void queue_free(struct queue *queue);

/* Queues a copy of @request, which lasts until its handler is called or it is cancelled. */
struct request *queue_add(struct queue *queue, const struct request *request, nanos now);
/* The handler of @request will not be called. NULL is fine. */
void queue_cancel(struct request *request);
/* Stops or restarts the calls of .on_data once they have begun, and never makes one itself. A
 * paused stream does not time out, holds at most one receive buffer, and keeps its place in its
 * lane. */
void queue_pause(struct request *request, bool paused);

/* Returns for how long in all the daemon has been suspended while it had requests. */
nanos queue_lost_time(const struct queue *queue);

/* Delivers the replies that have come and sends what is due. */
void queue_run(struct queue *queue, nanos now);
/* Sleeps until one of @watched is readable, queue_run() has work, or it is @until. */
void queue_wait(struct queue *queue, struct pollfd *watched, size_t count, nanos until, nanos now);
