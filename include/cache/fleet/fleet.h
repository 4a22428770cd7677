/* Keeps the listing fresh: decides when to refresh, how much to read, and when to sweep. */
#pragma once
#include <stdbool.h>
#include <time.h>

#include "cache/fleet/refresh.h"
#include "cache/fleet/store.h"
#include "cache/freshness.h"
#include "cache/health.h"

/* Past this many sandboxes, a refresh leaves the paused ones to a background sweep. */
#define LARGE_FLEET 1200

/* Others may read the fields. It must not move once initialised. */
struct fleet {
	const struct config *config;
	struct e2b *api;
	struct health *health;
	struct store store;
	struct server server;
	size_t size, skipped; /* of the server's listing, before our own filters */
	int64_t head;

	struct freshness freshness;
	struct timespec refreshed;
	struct refresh *refresh;
	enum scope refresh_scope;
	unsigned refresh_width;

	struct refresh *sweep;
	nanos sweep_due;
	bool full_read_wanted;
	unsigned rotations; /* of the key, at the last refresh */
};

/* The three pointers must outlive @fleet. */
void fleet_init(struct fleet *fleet, const struct config *config, struct e2b *api,
		struct health *health);
void fleet_destroy(struct fleet *fleet);

/* Starts what @demand calls for. 0 if .store may be used, PENDING, or an errno. */
int fleet_demand(struct fleet *fleet, struct demand *demand);
/* Has the whole listing read at the next fleet_run(), or as soon as the walk under way has ended.
 */
void fleet_read_all(struct fleet *fleet);
/* Does what the poll option or fleet_read_all() has made due; returns when to be called again. */
nanos fleet_run(struct fleet *fleet, nanos now);

/* Makes the detail route's @reply about @id, a body or ENOENT, the truth at once. The body is used
 * up. Any other reply changes nothing. */
void fleet_learn(struct fleet *fleet, const char *id, struct reply *reply);

/* How the first request went: 0, PENDING, or an errno with @fault filled in. */
int fleet_access(const struct fleet *fleet, struct fault *fault);
/* The time between sweeps; 0 while every refresh reads the whole listing. */
nanos fleet_sweep_period(const struct fleet *fleet);
/* "loading", "ok", "stale" or "failing". */
const char *fleet_state(const struct fleet *fleet, nanos now);
