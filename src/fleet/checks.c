#include "fleet/checks.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "fleet/routes.h"

/* The 404 of an expiry into a snapshot is over within this time. */
#define LONGEST_EXPIRY (2 * SECOND)
/* Requests that nobody waits for take at most half of those that may be in flight. */
#define MOST_IN_BACKGROUND (API_MOST_IN_FLIGHT / 2)
/* Beyond either of these we stop asking, and say of a hidden sandbox only that it has left. */
#define MOST_CHECKS 5000
#define LONGEST_CHECK (600 * SECOND)

static void on_reply(void *context, struct reply *reply, nanos now);

static const char *id_of(const struct check *check)
{
	return check->report.sandbox->id;
}

/* Lends the store's version of the sandbox, or gives NULL. */
static const struct sandbox *kept_for(const struct check *check)
{
	return listing_find(check->checks->store->kept, id_of(check));
}

/* The next three functions are the only ones that change the state of a check:
 *
 *   IDLE               schedule()     SCHEDULED
 *   IDLE, SCHEDULED    ask()          ASKING
 *   ASKING             end_request()  IDLE, or SCHEDULED if the request was made before .due
 *
 * The first two leave a check that is ASKING as it is. */

static void schedule(struct check *check)
{
	struct checks *checks = check->checks;

	if (check->state == CHECK_ASKING)
		return;
	check->state = CHECK_SCHEDULED;
	checks->next_due = MIN(checks->next_due, check->due);
}

static void ask(struct check *check, bool background, nanos now)
{
	struct checks *checks = check->checks;
	struct handler handler = {
		.on_reply = on_reply,
		.context = check,
		.background = background,
		.has_fallback = true,
	};

	if (check->state == CHECK_ASKING)
		return;
	log_debug("checking sandbox %s by its detail: %s", id_of(check), check->report.reason);
	check->state = CHECK_ASKING;
	check->request = request_detail(checks->cache->api, id_of(check), handler, now);
	check->requested = now;
	checks->in_flight++;
}

static void end_request(struct check *check)
{
	assert(check->state == CHECK_ASKING);
	check->state = CHECK_IDLE;
	check->request = NULL;
	check->checks->in_flight--;
	if (check->requested < check->due)
		schedule(check);
}

/* Lends the check of @report's sandbox, which is added if need be, and which now goes first. */
static struct check *open_check(struct checks *checks, const struct report *report, nanos now)
{
	const char *id = report->sandbox->id;
	struct check *check = string_map_get(&checks->by_id, id);

	if (!check) {
		check = xmalloc(sizeof(*check));
		*check = (struct check){
			.checks = checks,
			.state = CHECK_IDLE,
			.unanswered_since = now,
		};
	}
	string_map_move_first(&checks->by_id, string_map_put(&checks->by_id, id, check));
	sandbox_ref(report->sandbox);
	sandbox_unref(check->report.sandbox);
	check->report = *report;
	return check;
}

static void free_check(void *value)
{
	struct check *check = value;

	if (check->state == CHECK_ASKING) {
		queue_cancel(check->request);
		end_request(check);
	}
	sandbox_unref(check->report.sandbox);
	free(check);
}

static void close_check(struct check *check)
{
	struct checks *checks = check->checks;

	if (checks->blamed == check) {
		checks->blamed = NULL;
		health_clear(&checks->cache->health, &checks->activity);
	}
	string_map_remove(&checks->by_id, id_of(check));
	free_check(check);
}

/* A check is settled once the store has newer word of its sandbox, unless that is still hidden. */
static bool is_settled(const struct check *check)
{
	const struct sandbox *kept = kept_for(check);

	if (!kept)
		return true;
	return !kept->hidden && kept->seen >= check->report.asked;
}

void checks_init(struct checks *checks, struct cache *cache, struct store *store)
{
	*checks = (struct checks){ .cache = cache, .store = store };
	health_add(&cache->health, &checks->activity);
}

void checks_destroy(struct checks *checks)
{
	string_map_free(&checks->by_id, free_check);
}

const struct check *checks_find(const struct checks *checks, const char *id)
{
	return string_map_get(&checks->by_id, id);
}

/* Whether a 404 for @sandbox may only mean that it is going back to an earlier snapshot. If we know
 * that it has one, that holds at any time, because its timeout may have been cut short unseen. Any
 * other may have one that we never saw, so it holds from its expiry on. We know the service's clock
 * only to within a second. */
static bool may_be_expiring(const struct checks *checks, const struct sandbox *sandbox, nanos now)
{
	time_t present = e2b_time(checks->cache->api, now).tv_sec;

	if (sandbox->paused)
		return false;
	return sandbox->has_snapshot || sandbox->ends.tv_sec <= present + 1;
}

/* Takes a 404 for a sandbox that is hidden already. */
static void take_404_for_hidden(struct checks *checks, const char *id, nanos asked)
{
	struct check *check = string_map_get(&checks->by_id, id);

	assert(check); /* it stays open for as long as the sandbox is hidden */
	if (asked >= check->due) {
		store_commit_absence(checks->store, id, IS_GONE, asked,
				     "it was missing, and the detail route does not find it");
		return;
	}
	schedule(check);
	store_commit_absence(checks->store, id, IS_MISSING, asked, check->report.reason);
}

static void take_404_for_expiring(struct checks *checks, struct sandbox *kept, nanos asked,
				  nanos now)
{
	struct report report = {
		.sandbox = kept,
		.presence = IS_MISSING,
		.asked = asked,
		.reason = "it was not found, but may be expiring into a snapshot",
	};
	struct check *check = open_check(checks, &report, now);

	/* The reply may have come after this turn of the loop read the clock. */
	check->due = clock_now() + LONGEST_EXPIRY;
	schedule(check);
	store_commit_absence(checks->store, kept->id, IS_MISSING, asked, report.reason);
}

static void take_404(struct checks *checks, const char *id, nanos asked, nanos now)
{
	struct sandbox *kept = listing_find(checks->store->kept, id);

	if (kept && kept->hidden)
		take_404_for_hidden(checks, id, asked);
	else if (kept && may_be_expiring(checks, kept, now))
		take_404_for_expiring(checks, kept, asked, now);
	else
		store_commit_absence(checks->store, id, IS_GONE, asked,
				     "the detail route does not find it");
}

/* Lends the row that @check is about, or gives NULL if it is about an absence or is NULL itself. */
static struct sandbox *listed_row(const struct check *check)
{
	return check && check->report.presence == IS_PRESENT ? check->report.sandbox : NULL;
}

void checks_learn(struct checks *checks, const char *id, struct reply *reply, nanos now)
{
	struct check *check = string_map_get(&checks->by_id, id);
	bool exists = json_has_string(reply->body, "sandboxID", id);

	/* A slow reply may be older than the latest report, and so leave the check open. */
	if (check && exists)
		check->unanswered_since = now;
	if (exists)
		store_commit_detail(checks->store, reply->body, listed_row(check), reply->asked);
	else if (reply->fault.code == ENOENT)
		take_404(checks, id, reply->asked, now);
	if (check && is_settled(check))
		close_check(check);
}

/* Puts the failure of @check into status.json, unless that of another check is there. */
static void blame(const struct check *check, const struct fault *cause)
{
	struct checks *checks = check->checks;
	struct fault fault;

	if (checks->blamed && checks->blamed != check)
		return;
	checks->blamed = check;
	fault_set(&fault, cause->code, "the state of %s is in doubt: %s", id_of(check),
		  cause->message);
	health_report(&checks->cache->health, &checks->activity, &fault);
}

/* On a server without the detail route, we can only believe the list. */
static void take_lack_of_route(const struct check *check, nanos now)
{
	struct store *store = check->checks->store;
	const struct sandbox *kept = kept_for(check);

	if (kept && kept->hidden)
		store_commit_absence(store, kept->id, store_presence_if_unlisted(store), now,
				     "the list lacks it, and the server has no detail route");
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct check *check = context;
	/* The check may be closed below, and this reference keeps its ID valid. */
	struct sandbox *sandbox = sandbox_ref(check->report.sandbox);

	end_request(check);
	if (reply->body)
		detail_is_about(reply->body, sandbox->id, &reply->fault);
	check->error = reply->fault.code == ENOENT ? 0 : reply->fault.code;
	if (check->error == EOPNOTSUPP)
		take_lack_of_route(check, now);
	else if (check->error && !is_settled(check))
		blame(check, &reply->fault);
	checks_learn(check->checks, sandbox->id, reply, now);
	sandbox_unref(sandbox);
}

void checks_ask(struct checks *checks, const struct report *report, nanos now)
{
	struct check *check = open_check(checks, report, now);
	bool has_failed_since = check->error && check->requested >= report->asked;

	if (!has_failed_since)
		ask(check, false, now);
}

int checks_demand(struct checks *checks, const struct report *report, nanos now)
{
	checks_ask(checks, report, now);

	const struct check *check = checks_find(checks, report->sandbox->id);

	if (check->state != CHECK_ASKING)
		return check->error;
	check->request->handler.has_fallback = false;
	return PENDING;
}

/* A sandbox that has been paused is always in one of the lists, even while it takes a snapshot. So
 * the list can be wrong for long only about one that was running. But a report that hides a
 * sandbox always needs a check, even if that has paused since, or nothing would show it again. */
static bool needs_check(const struct sandbox *kept, const struct report *report)
{
	if (!kept)
		return false;
	return !kept->paused || report->presence == IS_MISSING;
}

void checks_ask_later(struct checks *checks, struct report *report, nanos now)
{
	const struct sandbox *kept = listing_find(checks->store->kept, report->sandbox->id);

	if (!needs_check(kept, report))
		return;
	if (string_map_count(&checks->by_id) >= MOST_CHECKS) {
		if (report->presence == IS_MISSING)
			report->presence = HAS_LEFT;
		return;
	}

	struct check *check = open_check(checks, report, now);

	check->due = may_be_expiring(checks, kept, now) ? now + LONGEST_EXPIRY : now;
	schedule(check);
	/* There may be thousands of these, and the checks of expiries must not wait behind them. */
	string_map_move_last(&checks->by_id, string_map_find(&checks->by_id, id_of(check)));
}

static void review_idle(struct check *check, nanos now)
{
	const struct sandbox *kept = kept_for(check);
	bool is_hidden = kept && kept->hidden;
	/* The time since the last request proves nothing, as an idle mount makes none. */
	nanos failing_for = check->requested - check->unanswered_since;

	if (is_hidden && failing_for < LONGEST_CHECK)
		schedule(check);
	else if (is_hidden)
		store_commit_absence(check->checks->store, kept->id, HAS_LEFT, now,
				     "it is missing, and its detail has failed for too long");
	if (is_settled(check))
		close_check(check);
}

void checks_review(struct checks *checks, nanos now)
{
	struct string_map_entry *entry = checks->by_id.first;

	while (entry) {
		struct check *check = entry->value;

		entry = entry->next; /* the check may be closed, and its entry freed */
		if (check->state == CHECK_IDLE)
			review_idle(check, now);
	}
}

nanos checks_run(struct checks *checks, nanos now)
{
	nanos next_due = FOREVER;

	if (now < checks->next_due)
		return checks->next_due;
	for (struct string_map_entry *entry = checks->by_id.first; entry; entry = entry->next) {
		struct check *check = entry->value;

		if (checks->in_flight >= MOST_IN_BACKGROUND)
			return FOREVER; /* the next reply brings us back */
		if (check->state != CHECK_SCHEDULED)
			continue;
		if (now >= check->due)
			ask(check, true, now);
		else
			next_due = MIN(next_due, check->due);
	}
	checks->next_due = next_due;
	return next_due;
}
