#include "fleet/refresh.h"

#include <errno.h>
#include <stdlib.h>

/* A sandbox is listed some time after its startedAt, so the newest are read from this much before
 * the last refresh. */
#define LISTING_DELAY_MICROS 10000000
/* Up to this many suspects are always asked about before readers go on. */
#define FEW_SUSPECTS 64
/* Under the rate limit, a page takes as long as this many requests by ID. */
#define DETAILS_PER_PAGE 8
#define DETAILS_PER_ROUND 30
/* Readers wait for an answer this long, and two round trips of the list for a new connection. */
#define PATIENCE SECOND
/* A doubt lasts this long, or half of max_stale, before the list is believed. */
#define OVERDUE_AFTER (30 * SECOND)

static void add_pass(struct refresh *refresh, enum states states, int64_t since)
{
	const struct pager *first = &refresh->passes[0];

	refresh->passes[refresh->pass_count++] = (struct pager){
		.server = first->server,
		.store = first->store,
		.findings = first->findings,
		.states = states,
		.since = since,
		.background = first->background,
		.patient = first->patient,
	};
}

struct refresh *refresh_start(struct server *server, struct doubts *doubts, enum scope scope,
			      const struct boundaries *boundaries, int64_t seen_until, nanos now)
{
	struct refresh *refresh = xmalloc(sizeof(*refresh));
	struct store *store = doubts->store;
	int64_t newest = seen_until - LISTING_DELAY_MICROS;

	*refresh = (struct refresh){ doubts, scope, now, .pass = refresh->passes, .pass_count = 1 };
	refresh->looked_twice = scope == SCOPE_PAUSED_ANEW;
	*refresh->pass = (struct pager){
		.server = server,
		.store = store,
		.findings = &refresh->findings,
		.states = scope == SCOPE_ONE_PAGE  ? store->states
			  : scope == SCOPE_RUNNING ? STATES_RUNNING
						   : STATES_PAUSED,
		.since = scope == SCOPE_NEWEST_PAUSED ? newest : ANY_TIME,
		.one_page = scope == SCOPE_ONE_PAGE,
		.background = scope == SCOPE_SWEEP,
		/* These have read too many pages to give up at a long Retry-After. */
		.patient = scope == SCOPE_SWEEP || scope == SCOPE_PAUSED_ANEW || !store->loaded,
	};
	if (scope == SCOPE_PAUSED_ANEW)
		add_pass(refresh, STATES_ALL, newest);
	pager_start(refresh->pass, boundaries, now);
	return refresh;
}

void refresh_free(struct refresh *refresh)
{
	if (!refresh)
		return;
	for (size_t i = 0; i < refresh->pass_count; i++)
		pager_destroy(&refresh->passes[i]);
	findings_clear(&refresh->findings);
	free(refresh);
}

static bool is_in_scope(enum scope scope, const struct sandbox *kept)
{
	return scope == SCOPE_ONE_PAGE || kept->paused == (scope != SCOPE_RUNNING);
}

/* Commits what the list has shown, and keeps the suspects. Whether a running sandbox has paused is
 * left to the refresh of the running, so that it is asked about only once. */
static void find_suspects(struct refresh *refresh)
{
	struct store *store = refresh->doubts->store;
	struct findings *findings = &refresh->findings;
	size_t count = 0;

	for (size_t i = 0; refresh->scope != SCOPE_NEWEST_PAUSED && i < store->kept->count; i++) {
		struct sandbox *kept = store->kept->sandboxes[i];

		if (kept->seen < refresh->started && !kept->withdrawn &&
		    is_in_scope(refresh->scope, kept))
			findings_add(findings, kept,
				     kept->paused ? store_unlisted(store) : IS_WITHDRAWN,
				     refresh->started);
	}
	store_commit_progress(store, findings);
	for (size_t i = 0; i < findings->count; i++) {
		struct sandbox *listed = findings->items[i].sandbox;
		const struct sandbox *kept = listing_find(store->kept, listed->id);

		if (kept && !kept->paused && !kept->withdrawn && listed->paused &&
		    !is_in_scope(refresh->scope, kept))
			sandbox_unref(listed);
		else
			findings->items[count++] = findings->items[i];
	}
	findings->count = count;
}

static int64_t oldest_start(const struct findings *suspects)
{
	int64_t oldest = INT64_MAX;

	for (size_t i = 0; i < suspects->count; i++)
		oldest = MIN(oldest, sandbox_start_micros(suspects->items[i].sandbox));
	return oldest;
}

/* Whether asking about each suspect would take longer than a second look and a sample. */
static bool are_too_many(const struct refresh *refresh)
{
	const struct listing *kept = refresh->doubts->store->kept;
	size_t suspects = refresh->findings.count, paused = 0;
	int64_t oldest = oldest_start(&refresh->findings);

	for (size_t i = 0; suspects > FEW_SUSPECTS && !refresh->looked_twice && i < kept->count;
	     i++)
		paused += kept->sandboxes[i]->paused &&
			  sandbox_start_micros(kept->sandboxes[i]) >= oldest;
	return suspects > FEW_SUSPECTS + PAGES_FOR(paused) * DETAILS_PER_PAGE;
}

/* Reads the list a second time. The running come last, so that a sandbox that has paused and then
 * resumes is in one of the two passes. */
static void look_again(struct refresh *refresh, nanos now)
{
	const struct store *store = refresh->doubts->store;

	refresh->looked_twice = true;
	refresh->asking = false;
	if (store->states != STATES_RUNNING && !store->lacks_paused)
		add_pass(refresh, STATES_PAUSED, oldest_start(&refresh->findings));
	if (store->states != STATES_PAUSED || store->lacks_paused)
		add_pass(refresh, STATES_RUNNING, ANY_TIME);
	pager_start(++refresh->pass, NULL, now);
}

/* The sample should catch sandboxes that the list would wrongly remove. So the missing ones that
 * were running rank highest, and among those the ones with a snapshot to expire into. */
static int rank(const struct finding *suspect)
{
	if (suspect->presence == IS_WITHDRAWN)
		return 2 + suspect->sandbox->has_snapshot;
	return suspect->presence != IS_PRESENT;
}

/* Within a rank, the more time a sandbox had left, the likelier it is to be still there. */
static int likeliest_survivor_first(const void *a, const void *b)
{
	const struct finding *left = a, *right = b;

	if (rank(left) != rank(right))
		return rank(right) - rank(left);
	return COMPARE(right->sandbox->ends.tv_sec, left->sandbox->ends.tv_sec);
}

static void ask_round(struct refresh *refresh, nanos now)
{
	refresh->round = refresh->asked;
	refresh->asked = MIN(refresh->round + DETAILS_PER_ROUND, refresh->findings.count);
	for (size_t i = refresh->round; i < refresh->asked; i++)
		doubts_ask(refresh->doubts, &refresh->findings.items[i], now);
}

static void end_pass(struct refresh *refresh, nanos now)
{
	refresh->pages += refresh->pass->pages;
	refresh->doubts->store->lacks_paused = refresh->pass->server->version == API_V1;
	refresh->ended = refresh->pass->fault.code || refresh->pass->overflowed;
	if (refresh->ended)
		return;
	if (refresh->pass + 1 < refresh->passes + refresh->pass_count) {
		pager_start(++refresh->pass, NULL, now);
		return;
	}
	find_suspects(refresh);
	refresh->sampling = are_too_many(refresh);
	if (refresh->sampling && !refresh->looked_twice) {
		look_again(refresh, now);
		return;
	}
	VECTOR_SORT(&refresh->findings, likeliest_survivor_first);
	refresh->asking = true;
	refresh->asked = 0;
	ask_round(refresh, now);
}

/* Returns until when an answer of this round is worth waiting for. One retry may be bad luck, but
 * a second shows that the request is failing. */
static nanos round_deadline(const struct refresh *refresh)
{
	nanos patience = PATIENCE + 2 * refresh->pass->round_trip, deadline = LONG_AGO;

	for (size_t i = refresh->round; i < refresh->asked; i++) {
		const struct doubt *doubt =
			doubts_find(refresh->doubts, refresh->findings.items[i].sandbox->id);
		const struct request *request = doubt ? doubt->request : NULL;

		if (request && !request->handler.background && request->retries < 2)
			deadline =
				MAX(deadline, request->asked ? request->asked + patience : FOREVER);
	}
	return deadline;
}

/* Whether the detail of @suspect has shown that the list was wrong. */
static bool is_overturned(const struct store *store, const struct finding *suspect)
{
	const struct sandbox *kept = listing_find(store->kept, suspect->sandbox->id);
	bool exists = kept && !kept->withdrawn;

	if (!store_outdates(store, suspect) || store_refutes(store, suspect))
		return false;
	return suspect->presence == IS_PRESENT
		       ? !exists || !sandbox_same_phase(kept, suspect->sandbox)
		       : exists;
}

/* Whether we have asked about @suspect in vain for long enough. A reading of all the paused of a
 * large fleet does not come again soon, so it cannot leave that to the next one. */
static bool is_overdue(const struct refresh *refresh, const struct finding *suspect, nanos now)
{
	const struct doubt *doubt = doubts_find(refresh->doubts, suspect->sandbox->id);
	nanos limit = MIN(OVERDUE_AFTER, refresh->doubts->cache->config->max_stale / 2);

	return doubt && !store_outdates(refresh->doubts->store, suspect) &&
	       (doubt->error == EOPNOTSUPP || now - doubt->raised >= limit ||
		refresh->scope == SCOPE_SWEEP || refresh->scope == SCOPE_PAUSED_ANEW);
}

/* Ends the refresh by committing what the list says of two kinds of suspects: the overdue, and
 * those outside the sample that are not being asked about already. */
static void believe_the_list(struct refresh *refresh, nanos now)
{
	struct store *store = refresh->doubts->store;
	struct findings believed = { 0 };

	for (size_t i = 0; i < refresh->findings.count; i++) {
		const struct finding *suspect = &refresh->findings.items[i];
		bool passed_over =
			i >= refresh->asked && !doubts_find(refresh->doubts, suspect->sandbox->id);

		if ((passed_over || is_overdue(refresh, suspect, now)) &&
		    !store_outdates(store, suspect) && !store_refutes(store, suspect))
			findings_add(&believed, suspect->sandbox,
				     doubts_defer(refresh->doubts, suspect, now), suspect->asked);
	}
	store_commit(store, &believed);
	refresh->ended = true;
}

static void end_round(struct refresh *refresh, nanos now)
{
	const struct finding *suspects = refresh->findings.items;
	bool overturned = false, overdue = false;

	for (size_t i = refresh->round; i < refresh->asked; i++)
		overturned |= is_overturned(refresh->doubts->store, &suspects[i]);
	if (refresh->asked < refresh->findings.count && (overturned || !refresh->sampling)) {
		ask_round(refresh, now);
		return;
	}
	for (size_t i = 0; i < refresh->asked; i++)
		overdue |= is_overdue(refresh, &suspects[i], now);
	if (overdue && !refresh->looked_twice)
		look_again(refresh, now);
	else
		believe_the_list(refresh, now);
}

nanos refresh_run(struct refresh *refresh, nanos now)
{
	while (!refresh->ended && !pager_is_busy(refresh->pass)) {
		if (!refresh->asking)
			end_pass(refresh, now);
		else if (now >= round_deadline(refresh))
			end_round(refresh, now);
		else
			return round_deadline(refresh);
	}
	return FOREVER;
}

const struct throttle *refresh_throttle(const struct refresh *refresh)
{
	static const struct throttle open;

	return refresh ? e2b_throttle(refresh->pass->server->api, refresh->pass->route) : &open;
}
