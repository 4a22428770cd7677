/* The fleet is the listing of the team's sandboxes, kept fresh for those who read it. This module
 * decides which refreshes a reader needs, and whether that reader waits.
 *
 * The fleet is read with one request until it outgrows a page. From then on the running and the
 * paused are two sets, so that a reader of the running never waits for the paused.
 *
 * The list is the API's route for all sandboxes, and the detail route is GET /sandboxes/ID. A run
 * lasts from a sandbox's start or resume until its next pause or its end.
 *
 * The other modules of this folder, in the order in which news passes through them:
 *
 *   set, paused     start a refresh when one is due
 *   refresh, pager  read the list, and make a report on each sandbox that has changed or is absent
 *   rounds, checks  ask the detail route about each report that may be wrong
 *   store           applies the reports to the listings that readers see, gone/ among them */
#pragma once
#include "fleet/aliases.h"
#include "fleet/paused.h"

/* Others may read the fields. It must not move once initialised. */
struct fleet {
	const struct config *config;
	struct e2b *api;
	struct cache *cache;
	struct store store;
	struct capabilities server;
	struct checks checks;
	struct aliases aliases;
	struct pool details;	  /* see detail.h */
	struct pacer unknown_ids; /* limits the detail requests for IDs that the listing lacks */
	struct activity refreshing, rate_limit;

	struct set running; /* it stands for the whole fleet while that fits one page */
	struct paused paused;
	struct timespec refreshed; /* when a refresh last ended with no set failing */

	unsigned rotations; /* the API's count of new keys, as last seen */
	bool reload_wanted;
	bool is_polling; /* the poll option or a reload is acting as a reader */
	nanos poll_began;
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
 * listing that is stale. Returns 0, PENDING or EAGAIN. Only the sets that tell of @id count. */
int fleet_check_current(struct fleet *fleet, const char *id, struct demand *demand);
/* Takes the API's word that it has just deleted @id. */
void fleet_note_killed(struct fleet *fleet, const char *id, nanos now);

/* Whether @id is in the listing, and whether we have any version of it, even as one that has ended.
 * They fetch nothing. */
bool fleet_has(const struct fleet *fleet, const char *id);
bool fleet_knows(const struct fleet *fleet, const char *id);
/* Returns the time until which a Retry-After holds the refreshes back. */
nanos fleet_held_until(const struct fleet *fleet);
