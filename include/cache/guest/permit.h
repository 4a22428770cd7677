/* Decides whether a sandbox may be contacted. Traffic wakes a paused sandbox that has auto-resume
 * on, and only the detail route tells whether it has. So a sandbox's envd is open only while a
 * detail that is at most ttl old allows it. */
#pragma once
#include "api/envd.h"
#include "cache/fleet/fleet.h"

/* Others may read the fields. It must not move once initialised. */
struct permit {
	struct fleet *fleet;
	struct envd envd;
	struct request *request;
	struct freshness freshness;
	struct fault fault; /* why the last detail refuses, or why there is none */
	bool wakeable;	    /* it has auto-resume on, or the server does not say */
	nanos until;	    /* when a wakeable one comes too close to its expiry */
	nanos revoked;	    /* a detail that was asked for before this does not count */
	uint64_t run;	    /* tells one run from the next */
};

/* @fleet and @id must outlive @permit. */
void permit_init(struct permit *permit, struct fleet *fleet, const char *id);
void permit_destroy(struct permit *permit);

/* 0 if the sandbox may be contacted, PENDING, or an errno: EHOSTDOWN if it is paused, EPERM if it
 * could be woken, ESTALE if it has ended. */
int permit_demand(struct permit *permit, struct demand *demand);
/* Whether its detail is young enough to be used, whatever that says. */
bool permit_is_fresh(const struct permit *permit, nanos now);
/* Opens or closes the envd as the present calls for. While requests are @waiting, it keeps the
 * detail fresh. Returns false if they have to be given up. */
bool permit_enforce(struct permit *permit, bool waiting, nanos now);
/* Closes the envd until a new detail has come. */
void permit_revoke(struct permit *permit, nanos now);
