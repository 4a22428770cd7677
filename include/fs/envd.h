/* The envd of one sandbox as a service of the queue. Each sandbox has its own lane, so a slow one
 * delays no other. This is the only module that sends a sandbox's token, and it never sees the key.
 *
 * Any request can wake a paused sandbox, and a queued request or a retry leaves long after its
 * reader asked. So the check is on the lane: it is closed unless its owner has opened it. Any
 * failure may be the beginning of a pause, and so closes it again. */
#pragma once
#include "fs/response.h"
#include "http/queue.h"

/* It must not move once initialised. */
struct envd {
	struct service service;
	struct lane lane;
	struct queue *queue;
	nanos timeout;
	const char *id;
	char *url, *token; /* NULL until envd_locate(); the token may stay so */
	/* These two tell what has happened since the owner last cleared them. */
	bool has_failed; /* a request has, and may be tried again */
	bool unreached;	 /* envd has not answered, so the sandbox may have paused or ended */
};

/* @queue, @budget and @id must outlive @envd. */
void envd_init(struct envd *envd, struct queue *queue, struct budget *budget, const char *id,
	       nanos timeout);
/* Every request must have ended. */
void envd_destroy(struct envd *envd);
/* Says where the sandbox is: at @base_url, or else below @domain. Any of the three may be NULL. */
bool envd_locate(struct envd *envd, const char *base_url, const char *domain, const char *token,
		 struct fault *fault);
/* As queue_add(), for an @envd that has been located. The handler gets a reply with a fault, or
 * with a response for envd_decode(). */
struct request *envd_send(struct envd *envd, const struct envd_query *query, size_t largest_reply,
			  struct handler handler, nanos now);
/* Makes the next attempt of @request, a read of a range, ask for the range of @query. */
void envd_set_range(struct request *request, const struct envd_query *query);
