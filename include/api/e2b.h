/* The E2B API as a service of the queue. This is the only module that sends the team's key, and it
 * takes up a new key when the old one is refused. */
#pragma once
#include "api/routes.h"
#include "config/config.h"
#include "http/queue.h"

/* Others may read the fields. It must not move once initialised. */
struct e2b {
	struct service service;
	struct config *config;
	struct queue *queue;
	struct lane lanes[ROUTE_COUNT];
	nanos clock_offset; /* from clock_now() to the service's time since 1970 */
	unsigned rotations; /* how often the key file has given a new key */
};

/* @config and @queue must outlive @api, which renews the credentials in @config. */
void e2b_init(struct e2b *api, struct config *config, struct queue *queue);
/* As queue_add(). It takes over @path, and @body, which is JSON or NULL. */
struct request *e2b_send(struct e2b *api, enum route route, char *path, char *body,
			 struct handler handler, nanos now);
/* The time by the service's clock, to within a second, whatever our own clock says. Before the
 * first reply it is ours. */
struct timespec e2b_time(const struct e2b *api, nanos now);
