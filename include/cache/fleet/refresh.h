/* Brings the store up to date, wholly or not at all: it walks the listing, reads the head again for
 * what was created or resumed meanwhile, and confirms what seems to have stopped. */
#pragma once
#include "cache/fleet/observations.h"
#include "cache/fleet/pager.h"

struct refresh_result {
	const struct fault *fault; /* NULL on success, and only then are the next three set */
	int64_t newest;		   /* the next refresh's .head */
	size_t rows, skipped;	   /* that the first walk met, before our own filters */
	size_t pages;
	/* On success the callee commits these; they are on loan for the call. */
	const struct observations *observations;
};

struct refresh_plan {
	struct e2b *api;
	struct server *server;
	struct store *store;
	enum scope scope;
	size_t fleet_size; /* as the server last listed it; 0 if unknown */
	int64_t head;	   /* SCOPE_ACTIVE: the store has all that started before this */
	const unsigned *width;
	/* Old data cannot stand in much longer. So if the detail route fails, as it might for one
	 * sandbox for ever, a second walk decides and the refresh does not fail. */
	bool overdue;

	void *context;
	/* Called once, unless the refresh is cancelled. The refresh ends on return. */
	void (*on_end)(void *context, const struct refresh_result *result, nanos now);
};

struct refresh;

struct refresh *refresh_start(const struct refresh_plan *plan, nanos now);
/* NULL is fine. */
void refresh_cancel(struct refresh *refresh);
