/* Keeps the listing fresh: decides when to refresh, how much to read, and who waits.
 *
 * A fleet is read with one request until it outgrows a page. From then on, the running and the
 * paused are two sets, each with its own age and its own refresh, so that a reader of the
 * running never waits for the paused.
 *
 * A paused sandbox changes only by resuming or by deletion, and a resume shows among the running or
 * the newest paused. So a large fleet's refresh reads only those, and a sweep in the background
 * finds the deletions. If the mount is idle for so long that the paused expire, they are read as
 * on a new mount. */
#pragma once
#include "fleet/refresh.h"

/* The running sandboxes or the paused ones, which are refreshed apart. */
struct set {
	struct freshness *freshness;
	struct refresh *refresh; /* NULL unless one is under way */
	nanos lost_time;	 /* queue_lost_time() when that refresh began */
	size_t pages;		 /* how many the last refresh took */
	nanos covered;		 /* when the refresh before the last good one began */

	/* As of the last time that all of the set was read. */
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
	struct doubts doubts;
	struct pool details;	  /* see detail.h */
	struct pacer unknown_ids; /* limits the detail requests for IDs that the listing lacks */
	struct activity refreshing, rate_limit, sweeping;

	bool divided; /* while this is false, .running stands for the whole fleet */
	struct set running, paused;
	nanos observed;		   /* when the last refresh ended */
	struct timespec refreshed; /* the same as a date, once the whole fleet is known */

	/* When all the paused were last read. The times count only while .paused_known. */
	bool paused_known;
	nanos paused_began, paused_ended;
	struct timespec paused_as_of; /* .paused_began as a date */

	struct refresh *sweep; /* NULL unless one is under way */
	bool sweep_wanted;
	nanos sweep_retry_at;
	unsigned rotations; /* the API's count of new keys, as last seen; each calls for a sweep */
	bool reload_wanted;
	nanos polled; /* when the present poll or reload began; FOREVER if there is none */
};

/* @cache must outlive @fleet. */
void fleet_init(struct fleet *fleet, struct cache *cache);
void fleet_destroy(struct fleet *fleet);
/* Goes on with the refreshes, and starts those that no reader asks for. It follows queue_run(), and
 * returns when to be called again if no reply comes. */
nanos fleet_run(struct fleet *fleet, nanos now);
/* Has the whole listing read, by requests that go out after the next fleet_run(). */
void fleet_reload(struct fleet *fleet);

/* Starts the refreshes that @demand calls for. Returns 0 if .store may be used, PENDING, or an
 * errno. */
int fleet_demand(struct fleet *fleet, struct demand *demand);
/* The same for one sandbox, with ENOENT as a further answer. A sandbox that we know never waits for
 * all the paused to be read. Whatever the answer, *@sandbox lends the version that is shown, or is
 * NULL. */
int fleet_find(struct fleet *fleet, const char *id, struct demand *demand,
	       struct sandbox **sandbox);
/* For a command that cannot be undone: checks that what the mount shows of @id does not rest on a
 * listing that is stale. Returns 0, PENDING or EAGAIN. A sandbox that is not shown passes. */
int fleet_check_current(struct fleet *fleet, const char *id, struct demand *demand);
/* Takes the API's word that it has just deleted @id. */
void fleet_note_killed(struct fleet *fleet, const char *id, nanos now);
/* Whether @id is in the listing, and whether we have any version of it, even as one that has ended.
 * They fetch nothing. */
bool fleet_has(const struct fleet *fleet, const char *id);
bool fleet_knows(const struct fleet *fleet, const char *id);

/* Returns "loading", "ok", "stale" or "failing". */
const char *fleet_state(const struct fleet *fleet, nanos now);
/* Returns the time until which a Retry-After holds the refreshes back. */
nanos fleet_held_until(const struct fleet *fleet);
/* Whether a reader of all the paused would have to wait until they have been read anew. */
bool fleet_paused_are_unknown(const struct fleet *fleet, nanos now);
/* The time between sweeps; 0 while every refresh reads the whole listing. */
nanos fleet_sweep_period(const struct fleet *fleet);
