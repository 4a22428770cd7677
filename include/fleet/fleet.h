/* Keeps the listing fresh: decides when to refresh, and how much to read.
 *
 * A fleet that fits one page is read with one request. In any other, the running and the paused are
 * two sets, each with its own age and its own refresh, so that a question about the running never
 * waits for the paused. */
#pragma once
#include "cache/resource.h"
#include "fleet/gone.h"
#include "fleet/refresh.h"

/* Past this many sandboxes, a refresh reads only the newest of the paused, and leaves the others to
 * a sweep in the background. */
#define LARGE_FLEET 1200

struct set {
	struct fleet *fleet;
	struct freshness freshness;
	struct refresh *refresh;
	enum scope scope; /* of that refresh */
	nanos lost_time;  /* the queue's, when that refresh began */
	size_t pages;	  /* that the last refresh took */

	/* As of the last time that all of the set was read. */
	bool known;
	nanos read_whole;
	size_t rows, skipped;
	struct boundaries boundaries;
};

/* Others may read the fields. It must not move once initialised. */
struct fleet {
	const struct config *config;
	struct e2b *api;
	struct cache *cache;
	struct store store;
	struct server server;
	struct gone gone;
	struct pool details;	  /* see detail.h */
	struct pacer unknown_ids; /* the same */
	struct activity refreshing, rate_limit, sweeping;

	bool divided; /* until then, .running stands for the whole fleet */
	struct set running, paused;
	nanos observed;		   /* when the last refresh ended */
	struct timespec refreshed; /* the same as a date, once the whole fleet is known */
	unsigned listings;	   /* how often the whole listing has been refreshed */
};

/* @cache must outlive @fleet. */
void fleet_init(struct fleet *fleet, struct cache *cache);
void fleet_destroy(struct fleet *fleet);

/* Starts what @demand calls for. 0 if .store may be used, PENDING, or an errno. */
int fleet_demand(struct fleet *fleet, struct demand *demand);
/* The same with another @ttl than the option's. */
int fleet_demand_within(struct fleet *fleet, nanos ttl, struct demand *demand);
/* Takes the result of a refresh of all the paused that ran beside the fleet's own. */
void fleet_commit_sweep(struct fleet *fleet, struct refresh_result *result, nanos now);
/* Makes the detail route's @reply about @id, a body or ENOENT, the truth at once. The body is used
 * up. Any other reply changes nothing. */
void fleet_learn(struct fleet *fleet, const char *id, struct reply *reply);

/* Returns 0, PENDING, ENOENT or the errno of an outage. Whatever it returns, *@sandbox lends the
 * last version that we know, or is NULL. */
int fleet_find(struct fleet *fleet, const char *id, struct demand *demand,
	       struct sandbox **sandbox);
/* Whether @id is in the listing, and whether it is there or known to have ended. They fetch
 * nothing. */
bool fleet_has(const struct fleet *fleet, const char *id);
bool fleet_knows(const struct fleet *fleet, const char *id);
/* Returns "loading", "ok", "stale" or "failing". */
const char *fleet_state(const struct fleet *fleet, nanos now);
/* Returns the time until which a Retry-After holds the refreshes back. */
nanos fleet_held_until(const struct fleet *fleet);

/* The time between sweeps; 0 while every refresh reads the whole listing. */
nanos fleet_sweep_period(const struct fleet *fleet);
/* Whether .paused is in use. */
bool fleet_has_paused_set(const struct fleet *fleet);
/* Lends the throttle of the route that the next refresh of @set would take. */
const struct throttle *set_throttle(const struct set *set, nanos now);
