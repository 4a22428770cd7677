#include "fleet/refresh.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/timestamp.h"

/* A sandbox is listed some time after its startedAt, so the newest are read from this much before
 * the last refresh. */
#define LISTING_DELAY (10 * SECOND)
/* Up to this many reports are always checked before readers go on. */
#define FEW_REPORTS 64
/* Under the rate limit, a page takes as long as this many checks. */
#define CHECKS_PER_PAGE 8

static const struct {
	const char *name;
	enum states states; /* with STATES_ALL, those that the store keeps */
	/* It reads all the paused of what may be a large fleet, and so does not come again soon. */
	bool is_rare;
} scopes[] = {
	[SCOPE_ONE_PAGE] = { .name = "the whole fleet", .states = STATES_ALL },
	[SCOPE_RUNNING] = { .name = "the running", .states = STATES_RUNNING },
	[SCOPE_PAUSED] = { .name = "the paused", .states = STATES_PAUSED },
	[SCOPE_NEWEST_PAUSED] = { .name = "the newest paused", .states = STATES_PAUSED },
	[SCOPE_SWEEP] = { .name = "the paused, in a sweep",
			  .states = STATES_PAUSED,
			  .is_rare = true },
	[SCOPE_PAUSED_ANEW] = { .name = "the paused, anew",
				.states = STATES_PAUSED,
				.is_rare = true },
};

static void add_pass(struct refresh *refresh, enum states states, int64_t since)
{
	assert(refresh->pass_count < MOST_PASSES);
	refresh->passes[refresh->pass_count++] = (struct pager){
		.server = refresh->server,
		.store = refresh->store,
		.reports = &refresh->reports,
		.states = states,
		.since = since,
		.background = refresh->scope == SCOPE_SWEEP,
		.has_fallback = refresh->has_fallback,
		/* These may have read too many pages to give up at a long Retry-After. */
		.patient = scopes[refresh->scope].is_rare || !refresh->store->loaded,
	};
}

/* Adds the passes that read @states. Where rows have no state, only a pass over one state can tell
 * it, and such a server may also send the running when it is asked for the paused. So a pass over
 * the running follows, whose reports win because they are the later ones. */
static void add_passes(struct refresh *refresh, enum states states, int64_t since)
{
	if (refresh->store->infers_states && states != STATES_RUNNING) {
		add_pass(refresh, STATES_PAUSED, since);
		add_pass(refresh, STATES_RUNNING, ANY_TIME);
	} else {
		add_pass(refresh, states, since);
	}
}

static void plan_passes(struct refresh *refresh, nanos seen_until)
{
	struct timespec seen = e2b_time(refresh->server->api, seen_until - LISTING_DELAY);
	int64_t newest = timestamp_to_micros(seen);

	switch (refresh->scope) {
	case SCOPE_ONE_PAGE:
		add_passes(refresh, refresh->store->states, ANY_TIME);
		for (size_t i = 0; i < refresh->pass_count; i++)
			refresh->passes[i].one_page = true;
		break;
	case SCOPE_RUNNING:
		add_passes(refresh, STATES_RUNNING, ANY_TIME);
		break;
	case SCOPE_PAUSED:
	case SCOPE_SWEEP:
		add_passes(refresh, STATES_PAUSED, ANY_TIME);
		break;
	case SCOPE_NEWEST_PAUSED:
		add_passes(refresh, STATES_PAUSED, newest);
		break;
	case SCOPE_PAUSED_ANEW:
		add_pass(refresh, STATES_PAUSED, ANY_TIME);
		add_passes(refresh, STATES_ALL, newest);
		refresh->has_read_twice = true;
		break;
	}
}

struct refresh *refresh_start(struct capabilities *server, struct checks *checks,
			      const struct refresh_plan *plan, nanos now)
{
	struct refresh *refresh = xmalloc(sizeof(*refresh));

	log_debug("refreshing %s", scopes[plan->scope].name);
	*refresh = (struct refresh){
		.server = server,
		.checks = checks,
		.store = checks->store,
		.scope = plan->scope,
		.state = REFRESH_READING,
		.started = now,
		.has_fallback = plan->has_fallback,
		.read_at = now,
		.lost_time = queue_lost_time(server->api->queue),
		.pass = &refresh->passes[0],
	};
	plan_passes(refresh, plan->seen_until);
	pager_start(refresh->pass, plan->boundaries, now);
	return refresh;
}

void refresh_free(struct refresh *refresh)
{
	if (!refresh)
		return;
	for (size_t i = 0; i < refresh->pass_count; i++)
		pager_destroy(&refresh->passes[i]);
	reports_clear(&refresh->reports);
	free(refresh);
}

static bool has_next_pass(const struct refresh *refresh)
{
	return refresh->pass != &refresh->passes[refresh->pass_count - 1];
}

static enum refresh_state start_next_pass(struct refresh *refresh, nanos now)
{
	assert(has_next_pass(refresh));
	refresh->pass++;
	pager_start(refresh->pass, NULL, now);
	return REFRESH_READING;
}

static bool is_in_scope(const struct refresh *refresh, const struct sandbox *kept)
{
	enum states states = scopes[refresh->scope].states;

	if (states == STATES_ALL)
		return true;
	return states == STATES_PAUSED ? kept->paused : !kept->paused;
}

/* Reports each sandbox in scope of which nothing has been heard since the refresh began. If the
 * list has a changed row for it, that row's report wins over this one. */
static void report_unlisted(struct refresh *refresh)
{
	const struct store *store = refresh->store;

	for (size_t i = 0; i < store->kept->count; i++) {
		struct sandbox *kept = store->kept->sandboxes[i];

		if (kept->seen >= refresh->started || kept->hidden || !is_in_scope(refresh, kept))
			continue;

		/* Only a running sandbox can be absent from the list and still exist. */
		struct report report = {
			.sandbox = kept,
			.presence = kept->paused ? store_presence_if_unlisted(store) : IS_MISSING,
			.asked = refresh->started,
			.reason = "the list lacks it",
		};

		reports_add(&refresh->reports, &report);
	}
}

/* Whether a running sandbox has paused is left to the refresh of the running, so that it is checked
 * only once. */
static bool is_for_other_refresh(const struct refresh *refresh, const struct report *report)
{
	const struct sandbox *kept = listing_find(refresh->store->kept, report->sandbox->id);
	bool was_running = kept && !kept->paused && !kept->hidden;

	return was_running && report->sandbox->paused && !is_in_scope(refresh, kept);
}

/* Commits what the passes have shown, and keeps the reports that this refresh has to check. */
static void commit_passes(struct refresh *refresh)
{
	struct reports *reports = &refresh->reports;
	struct reports to_check = { 0 };

	if (refresh->scope != SCOPE_NEWEST_PAUSED)
		report_unlisted(refresh);
	store_commit_progress(refresh->store, reports);
	for (size_t i = 0; i < reports->count; i++)
		if (!is_for_other_refresh(refresh, &reports->items[i]))
			reports_add(&to_check, &reports->items[i]);
	reports_clear(reports);
	*reports = to_check;
}

static int64_t oldest_start(const struct reports *reports)
{
	int64_t oldest = INT64_MAX;

	for (size_t i = 0; i < reports->count; i++)
		oldest = MIN(oldest, sandbox_start_micros(reports->items[i].sandbox));
	return oldest;
}

/* Returns how many pages of the paused read_again() would take. */
static size_t pages_to_read_again(const struct refresh *refresh)
{
	const struct listing *kept = refresh->store->kept;
	int64_t oldest = oldest_start(&refresh->reports);
	size_t rows = 0;

	for (size_t i = 0; i < kept->count; i++)
		if (kept->sandboxes[i]->paused &&
		    sandbox_start_micros(kept->sandboxes[i]) >= oldest)
			rows++;
	return PAGES_FOR(rows);
}

/* Whether checking each report would take longer than a second reading and a sample. */
static bool has_too_many_to_check(const struct refresh *refresh)
{
	size_t count = refresh->reports.count;

	if (count <= FEW_REPORTS)
		return false;
	if (refresh->has_read_twice)
		return true;
	return count > FEW_REPORTS + pages_to_read_again(refresh) * CHECKS_PER_PAGE;
}

/* Reads the list a second time. The running come last, so that a sandbox that has paused and then
 * resumes is in one of the two passes. */
static enum refresh_state read_again(struct refresh *refresh, const char *reason, nanos now)
{
	const struct store *store = refresh->store;

	log_debug("reading the list a second time: %s", reason);
	refresh->has_read_twice = true;
	if (store->states != STATES_RUNNING && !store->lacks_paused)
		add_pass(refresh, STATES_PAUSED, oldest_start(&refresh->reports));
	if (store->states != STATES_PAUSED || store->lacks_paused)
		add_pass(refresh, STATES_RUNNING, ANY_TIME);
	return start_next_pass(refresh, now);
}

static enum refresh_state start_checking(struct refresh *refresh, bool is_sampling, nanos now)
{
	refresh->rounds = (struct rounds){
		.checks = refresh->checks,
		.reports = &refresh->reports,
		.round_trip = refresh->pass->round_trip,
		.is_sampling = is_sampling,
		.is_last_chance = scopes[refresh->scope].is_rare,
	};
	rounds_start(&refresh->rounds, now);
	return REFRESH_CHECKING;
}

/* Returns why the list is read a second time before any check, or NULL if it is not. */
static const char *why_read_again(const struct refresh *refresh, bool has_too_many)
{
	if (refresh->has_read_twice || !refresh->reports.count)
		return NULL;
	if (has_too_many)
		return "too many sandboxes have stopped to check each";
	if (refresh->store->infers_states && refresh->scope == SCOPE_RUNNING)
		return "on this server, only the list may tell whether a sandbox has paused";
	return NULL;
}

static enum refresh_state after_pass(struct refresh *refresh, nanos now)
{
	refresh->pages += refresh->pass->pages;
	refresh->store->lacks_paused = refresh->server->version == API_V1;
	if (refresh->pass->fault.code)
		return REFRESH_FAILED;
	if (refresh->pass->overflowed)
		return REFRESH_OVERFLOWED;
	if (has_next_pass(refresh))
		return start_next_pass(refresh, now);

	commit_passes(refresh);

	bool has_too_many = has_too_many_to_check(refresh);
	const char *reason = why_read_again(refresh, has_too_many);

	if (reason)
		return read_again(refresh, reason, now);
	return start_checking(refresh, has_too_many, now);
}

static enum refresh_state after_round(struct refresh *refresh, nanos now)
{
	if (rounds_go_on(&refresh->rounds, now))
		return REFRESH_CHECKING;
	if (!refresh->has_read_twice && rounds_have_overdue(&refresh->rounds, now))
		return read_again(refresh, "a check has gone unanswered for too long", now);
	rounds_believe_the_list(&refresh->rounds, now);
	return REFRESH_SUCCEEDED;
}

static bool has_been_stopped(const struct refresh *refresh)
{
	return queue_lost_time(refresh->server->api->queue) != refresh->lost_time;
}

/* The state changes only here, to what after_pass() and after_round() return. */
nanos refresh_run(struct refresh *refresh, nanos now)
{
	if (!has_been_stopped(refresh))
		refresh->read_at = now;
	for (;;) {
		switch (refresh->state) {
		case REFRESH_READING:
			if (pager_is_busy(refresh->pass))
				return FOREVER;
			refresh->state = after_pass(refresh, now);
			break;
		case REFRESH_CHECKING:
			if (now < rounds_deadline(&refresh->rounds))
				return rounds_deadline(&refresh->rounds);
			refresh->state = after_round(refresh, now);
			break;
		case REFRESH_SUCCEEDED:
		case REFRESH_FAILED:
		case REFRESH_OVERFLOWED:
			return FOREVER;
		}
	}
}

const char *refresh_name(const struct refresh *refresh)
{
	return scopes[refresh->scope].name;
}

bool refresh_has_ended(const struct refresh *refresh)
{
	return refresh->state != REFRESH_READING && refresh->state != REFRESH_CHECKING;
}

/* Lends the tally of the pass over the running that add_passes() has added, or gives NULL. */
static const struct tally *added_running_tally(const struct refresh *refresh)
{
	if (!refresh->store->infers_states)
		return NULL;
	for (size_t i = 1; i < refresh->pass_count; i++)
		if (refresh->passes[i].states == STATES_RUNNING)
			return &refresh->passes[i].tally;
	return NULL;
}

size_t refresh_skipped(const struct refresh *refresh)
{
	const struct pager *first = &refresh->passes[0];
	const struct tally *running = added_running_tally(refresh);

	if (first->states != STATES_PAUSED)
		return tally_skipped(&first->tally);

	size_t skipped = tally_skipped_paused(&first->tally, running);

	if (running && refresh->scope == SCOPE_ONE_PAGE)
		skipped += tally_skipped(running);
	return skipped;
}

const struct throttle *refresh_throttle(const struct refresh *refresh)
{
	static const struct throttle open;

	return refresh ? e2b_throttle(refresh->server->api, refresh->pass->route) : &open;
}

const struct throttle *refresh_next_throttle(const struct capabilities *server, enum scope scope,
					     nanos now)
{
	bool one_page = scope == SCOPE_ONE_PAGE;

	return e2b_throttle(server->api,
			    capabilities_choose_route(server, scopes[scope].states, one_page, now));
}
