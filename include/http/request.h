/* A request as the queue holds it, and the reply that its owner gets. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "http/header.h"
#include "http/lane.h"
#include "http/transfer.h"

#define REPLY_SAID_SIZE 200

/* How a failed request is tried again. */
enum retry_kind {
	RETRY_NEVER,
	RETRY_AT_ONCE,	 /* the cause has just been mended, as by a new key */
	RETRY_BRIEFLY,	 /* a few times, as the failure will probably recur */
	RETRY_QUICKLY,	 /* many times without delay, as each try is a new chance */
	RETRY_PATIENTLY, /* with a growing pause until the deadline, as the failure takes time to
			    pass */
	RETRY_IN_TURN, /* the server has no free connection, so the request has to wait its turn */
};

struct reply {
	/* ENOENT: the service says that there is no such thing. EOPNOTSUPP: it lacks the route. */
	struct fault fault;
	enum retry_kind retry; /* what the fault calls for; a service's .decode may overrule this */
	bool was_cut_short;    /* it would have been tried for longer, but for .has_fallback */
	bool route_disowned; /* with EOPNOTSUPP: the service itself says so, and not just any 404 */
	bool limits_one_object; /* .decode sets it for a 429 that must not hold back the lane */
	long status;		/* 0 if no whole response came */
	cJSON *body;  /* NULL with a fault, and for a route that does not answer in JSON */
	char *secret; /* what .decode cut out of .body for the handler; the queue wipes it */
	char said[REPLY_SAID_SIZE]; /* the service's own words for a fault, if .decode keeps them */
	struct http_response *response; /* NULL after a timeout */
	nanos asked; /* when the request went out, so the data is no older; 0 if it never did */
};

/* Who gets the reply, and how much they need it. */
struct handler {
	/* Called once, from queue_run(), unless the request is cancelled. The request must not be
	 * cancelled any more. @reply is on loan for the call, and its body may be edited. */
	void (*on_reply)(void *context, struct reply *reply, nanos now);
	void *context;
	/* Nobody waits for it: it yields to the rate limit, and its time runs once it is sent. */
	bool background;
	bool patient; /* it waits out a Retry-After, however long that is */
	/* Its reader has something else to go on with, such as older data, and should not be kept
	 * from that for long. So it gets only a few tries. */
	bool has_fallback;
	/* No reader has asked for it yet, so it goes after all others and may wait without end. Its
	 * owner clears this when a reader comes, and cancels the request if none does. */
	bool guess;
	/* For a request that may leave only straight after a check. Once its turn has come, it
	 * keeps that turn, and goes out in the first queue_run() in which this returns true. The
	 * function may add requests, but not cancel any. May be NULL. */
	bool (*is_ready)(void *context, nanos now);
};

/* The owner of a stream, whose 2xx body is passed on as it arrives. The functions get the
 * handler's context, and .on_reply follows them. */
struct stream_handler {
	/* Called before each attempt. It makes the request ask for what is still missing, and
	 * returns the offset at which that begins. */
	uint64_t (*rewind)(void *context, struct request *request);
	/* It may pause or cancel any request. */
	void (*on_data)(void *context, const struct http_response *response, const char *data,
			size_t size, nanos now);
	/* Whether a reader is waiting for bytes. If none is, a failed attempt pauses the stream. */
	bool (*is_awaited)(void *context);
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

/* The clock of one request. Only patience.c writes it. */
struct patience {
	nanos deadline;
	nanos counted;	   /* the waits up to this time have been added to .deadline, if excused */
	uint64_t furthest; /* the most bytes of the reply that have come */
	bool awaits_turn;  /* the server has not taken it up yet */

	enum retry_kind retry; /* these describe the latest failures */
	unsigned streak;       /* how many in a row were of that kind */
	nanos retry_time;
	struct fault cause; /* its code is 0 if there has been progress since */
};

struct request {
	/* The queue frees its URL and body, and wipes and frees its headers. It sets .peer and
	 * .on_data, and takes a .largest_reply of 0 for HTTP_MAX_BODY. */
	struct http_request http;
	struct lane *lane; /* must outlive the request */
	nanos timeout;	   /* the longest time without progress; see patience.h */
	nanos slowness;	   /* the part of .timeout that is for a slow server, and not for retries */
	bool costly; /* the server works hard on it and cannot cancel it, so it never runs twice */
	struct handler handler;
	const struct stream_handler *stream; /* NULL unless the request is a stream */

	/* The queue writes the rest. Others may read the first three. */
	nanos asked; /* when it last went out; 0 if the server cannot have seen it */
	unsigned retries;
	bool paused;
	bool is_last_try;
	bool has_turn; /* it counts as in flight in its lane, even before it goes out */
	TAILQ_ENTRY(request) link;
	struct queue *queue;
	struct http_transfer *transfer; /* NULL while queued */
	struct http_transfer *hedge;	/* a copy on a new connection, if the first stays silent */
	nanos hedge_at;
	uint64_t offset; /* where the attempt in flight begins in the stream */
	enum hold hold;
	struct patience patience;
};

/* Returns when the attempt in flight last got any bytes, or 0. */
nanos request_last_heard(const struct request *request);
