/* Brings one scope of the store up to date, wholly or not at all: it reads the list, and has the
 * detail route judge the suspects. When those are too many to ask about, or that route fails, a
 * second look at the list takes its place. */
#pragma once
#include "fleet/observations.h"
#include "fleet/pager.h"

struct refresh_result {
	/* Of the scope's own pass, except that .fault and .pages cover the whole refresh.
	 * The callee may take the boundaries, leaving zeroes. */
	struct pager_result list;
	/* On success the callee commits these; they are on loan for the call. */
	const struct observations *observations;
};

struct refresh_plan {
	struct server *server;
	struct store *store;
	enum scope scope;
	const struct boundaries *boundaries; /* as for a pager */
	int64_t seen_until; /* some refresh has seen every sandbox that started before this */
	/* The paused are not known yet, so nothing would show that one has resumed meanwhile. The
	 * refresh therefore ends by reading all that started from .seen_until on. */
	bool first;
	bool background;
	/* Old data cannot be served much longer. So a failure of the detail route, which might last
	 * for one sandbox, does not fail the refresh. */
	bool overdue;

	void *context;
	/* Called once, unless the refresh is cancelled. The refresh ends on return. */
	void (*on_end)(void *context, struct refresh_result *result, nanos now);
};

struct refresh;

struct refresh *refresh_start(const struct refresh_plan *plan, nanos now);
/* NULL is fine. */
void refresh_cancel(struct refresh *refresh);

/* Lends the throttle of the route that @refresh waits for; for NULL, one that is open. */
const struct throttle *refresh_throttle(const struct refresh *refresh);
/* 0 for NULL. */
size_t refresh_rows_so_far(const struct refresh *refresh);
