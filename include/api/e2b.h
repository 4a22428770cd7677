/* The E2B API as a service of the queue. This is the only module that sends the team's key, and it
 * takes up a new key when the old one is refused. It knows no route: each feature declares its
 * own. */
#pragma once
#include "api/reply.h"
#include "base/map.h"
#include "config/config.h"

#define API_MOST_IN_FLIGHT 16

/* Others may read the fields. It must not move once initialised. */
struct e2b {
	struct service service;
	struct budget budget;
	struct config *config;
	struct queue *queue;
	struct map lanes;   /* one for each route that has been used */
	nanos clock_offset; /* the service's time since 1970, minus clock_now() */
	unsigned rotations; /* how often the key file has given a new key */
	enum key_standing key_standing;
};

/* @config and @queue must outlive @api, which renews the credentials in @config. */
void e2b_init(struct e2b *api, struct config *config, struct queue *queue);
/* Every request must have ended. */
void e2b_destroy(struct e2b *api);

/* As queue_add(). It takes over @path, and @body, which is JSON or NULL. */
struct request *e2b_send(struct e2b *api, const struct route *route, char *path, char *body,
			 struct handler handler, nanos now);
/* Lends the throttle of @route, for as long as @api lasts. */
const struct throttle *e2b_throttle(struct e2b *api, const struct route *route);
/* Returns the time by the service's clock, which its Date header gives to within a second. Use it
 * wherever one of the service's times is compared with the present, as our clock may be wrong. */
struct timespec e2b_time(const struct e2b *api, nanos now);
