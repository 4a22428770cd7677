/* Decides whether a sandbox may be contacted. Traffic wakes a paused sandbox that has auto-resume
 * on, and only the detail route tells whether it has. So a sandbox's envd is open only while a
 * detail that is at most ttl old allows it. */
#pragma once
#include "fleet/detail.h"
#include "fs/envd.h"

/* Others may read the fields. It must not move once initialised. */
struct access {
	struct fleet *fleet;
	struct envd envd;
	struct detail *detail; /* pinned */
	nanos evaluated;       /* when the detail that the rest is from was asked for */
	struct fault fault;    /* why the last detail refuses, or why there is none */
	bool wakeable;	       /* it has auto-resume on, or the server does not say */
	nanos until;	       /* when a wakeable one comes too close to its expiry */
	uint64_t run;	       /* tells one run from the next */
};

/* @fleet and @id must outlive @access. */
void access_init(struct access *access, struct fleet *fleet, const char *id);
void access_destroy(struct access *access);

/* 0 if the sandbox may be contacted, PENDING, or an errno: EHOSTDOWN if it is paused, EPERM if it
 * could be woken, ESTALE if it has ended. */
int access_demand(struct access *access, struct demand *demand);
/* Whether its detail is young enough to be used, whatever that says. */
bool access_is_fresh(const struct access *access, nanos now);
/* Opens the envd if the sandbox may be contacted now, and otherwise closes it. While requests are
 * @waiting, it keeps the detail fresh. Returns false if they have to be given up. */
bool access_enforce(struct access *access, bool waiting, nanos now);
