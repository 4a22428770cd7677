/* The E2B API as a service of the queue. This is the only module that sends the team's key, and it
 * takes up a new key when the old one is refused. */
#pragma once
#include "api/queue.h"
#include "api/routes.h"
#include "config/config.h"

/* Others may read the fields. It must not move once initialised. */
struct e2b {
	struct service service;
	struct config *config;
	struct queue *queue;
	struct lane lanes[ROUTE_COUNT];
	struct throttle throttle;
	unsigned rotations; /* how often the key file has given a new key */
};

/* @config and @queue must outlive @api, which renews the credentials in @config. */
void e2b_init(struct e2b *api, struct config *config, struct queue *queue);
/* As queue_add(). It takes over @path, and @body, which is JSON or NULL. */
struct request *e2b_send(struct e2b *api, enum route route, char *path, char *body,
			 struct handler handler, nanos now);
