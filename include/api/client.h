/* Requests to the API: signed, queued behind its rate limit, retried, and bounded by `timeout`. */
#pragma once
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "api/reply.h"
#include "api/throttle.h"
#include "config/config.h"

struct client;
struct request;

struct handler {
	/* Called once, from client_run(), unless the request is cancelled. The request is gone by
	 * then. @reply is on loan for the call, and its body may be edited. */
	void (*on_reply)(void *context, struct reply *reply, nanos now);
	void *context;
	/* Nobody waits for it: it yields to the rate limit, and its time runs once it is sent. */
	bool background;
};

struct client_stats {
	uint64_t requests;  /* sent, retries included */
	unsigned rotations; /* how often the key file has given a new key */
};

/* @config must outlive the client, which renews the credentials in it. */
struct client *client_new(struct config *config, struct fault *fault);
/* Every request must have ended or been cancelled. NULL is fine. */
void client_free(struct client *client);

/* Queues a GET of @path, which it takes over. routes.h builds the paths. */
struct request *client_get(struct client *client, enum route route, char *path,
			   struct handler handler, nanos now);
/* Ends @request without calling its handler. NULL is fine. */
void client_cancel(struct request *request);

/* Delivers the replies that have come and sends what is due. */
void client_run(struct client *client, nanos now);
/* Sleeps until one of @watched is readable, client_run() has work, or it is @until. */
void client_wait(struct client *client, struct pollfd *watched, size_t count, nanos until,
		 nanos now);

const struct throttle *client_throttle(const struct client *client);
const struct client_stats *client_stats(const struct client *client);
