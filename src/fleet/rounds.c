#include "fleet/rounds.h"

#include <errno.h>
#include <stdlib.h>

#define CHECKS_PER_ROUND 30
/* Readers wait for a check this long, and two round trips of the list for a new connection. */
#define CHECK_PATIENCE SECOND
/* A check goes unanswered for this long, or for half of max_stale, before the list is believed. */
#define OVERDUE_AFTER (30 * SECOND)

/* How much harm it may do to believe a report without a check, from least to most. */
enum risk {
	RISK_OLD_ROW,
	RISK_PAUSED_REMOVED,
	RISK_RUNNING_REMOVED,
	RISK_EXPIRING_REMOVED, /* it was running, and has a snapshot to expire into */
};

static enum risk risk_of(const struct report *report)
{
	if (report->presence == IS_PRESENT)
		return RISK_OLD_ROW;
	if (report->presence != IS_MISSING)
		return RISK_PAUSED_REMOVED;
	return report->sandbox->has_snapshot ? RISK_EXPIRING_REMOVED : RISK_RUNNING_REMOVED;
}

/* The first round may be the sample, which should catch a list that is wrong. At equal risk, the
 * more time a sandbox had left, the likelier it is to be still there. */
static int riskiest_first(const void *a, const void *b)
{
	const struct report *left = a, *right = b;

	if (risk_of(left) != risk_of(right))
		return COMPARE(risk_of(right), risk_of(left));
	return COMPARE(right->sandbox->ends.tv_sec, left->sandbox->ends.tv_sec);
}

static void start_round(struct rounds *rounds, size_t first, nanos now)
{
	rounds->start = first;
	rounds->end = MIN(first + CHECKS_PER_ROUND, rounds->reports->count);
	for (size_t i = first; i < rounds->end; i++)
		checks_ask(rounds->checks, &rounds->reports->items[i], now);
}

void rounds_start(struct rounds *rounds, nanos now)
{
	VECTOR_SORT(rounds->reports, riskiest_first);
	start_round(rounds, 0, now);
}

/* Lends the check of @report, or gives NULL if it has been settled or was never begun. */
static const struct check *check_of(const struct rounds *rounds, const struct report *report)
{
	return checks_find(rounds->checks, report->sandbox->id);
}

/* One retry may be bad luck, but a second shows that the request is failing. */
static bool is_worth_waiting_for(const struct check *check)
{
	if (!check || check->state != CHECK_ASKING)
		return false;
	return !check->request->handler.background && check->request->retries < 2;
}

nanos rounds_deadline(const struct rounds *rounds)
{
	nanos patience = CHECK_PATIENCE + 2 * rounds->round_trip;
	nanos latest = LONG_AGO;

	for (size_t i = rounds->start; i < rounds->end; i++) {
		const struct check *check = check_of(rounds, &rounds->reports->items[i]);

		if (!is_worth_waiting_for(check))
			continue;
		if (!check->request->asked)
			return FOREVER; /* its time runs only once it has gone out */
		latest = MAX(latest, check->request->asked + patience);
	}
	return latest;
}

/* Whether the check of @report has shown that the list was wrong. A row that we knew to be out of
 * date says nothing about the rest of the list. */
static bool is_disproved(const struct store *store, const struct report *report)
{
	const struct sandbox *kept = listing_find(store->kept, report->sandbox->id);
	bool exists = kept && !kept->hidden;

	if (!store_has_newer(store, report) || store_is_past(store, report))
		return false;
	if (report->presence != IS_PRESENT)
		return exists;
	return !exists || !sandbox_same_phase(kept, report->sandbox);
}

static bool needs_another_round(const struct rounds *rounds)
{
	if (rounds->end == rounds->reports->count)
		return false;
	if (!rounds->is_sampling)
		return true;
	for (size_t i = rounds->start; i < rounds->end; i++)
		if (is_disproved(rounds->checks->store, &rounds->reports->items[i]))
			return true;
	return false;
}

bool rounds_go_on(struct rounds *rounds, nanos now)
{
	if (!needs_another_round(rounds))
		return false;
	start_round(rounds, rounds->end, now);
	return true;
}

/* Whether we have checked @report in vain for long enough. */
static bool is_overdue(const struct rounds *rounds, const struct report *report, nanos now)
{
	const struct check *check = check_of(rounds, report);
	nanos limit = MIN(OVERDUE_AFTER, rounds->checks->cache->config->max_stale / 2);

	if (!check || store_has_newer(rounds->checks->store, report))
		return false;
	if (check->error == EOPNOTSUPP || rounds->is_last_chance)
		return true;
	return now - check->unanswered_since >= limit;
}

bool rounds_have_overdue(const struct rounds *rounds, nanos now)
{
	for (size_t i = 0; i < rounds->end; i++)
		if (is_overdue(rounds, &rounds->reports->items[i], now))
			return true;
	return false;
}

static bool is_failing(const struct check *check)
{
	if (!check)
		return false;
	return check->error || (check->state == CHECK_ASKING && check->request->retries);
}

/* A sample whose checks all fail says nothing for the list, until those are overdue. */
static bool sample_supports_list(const struct rounds *rounds, nanos now)
{
	for (size_t i = rounds->start; i < rounds->end; i++)
		if (!is_failing(check_of(rounds, &rounds->reports->items[i])))
			return true;
	return rounds_have_overdue(rounds, now);
}

/* Returns why the report at @place is believed without a check, or NULL if it is not. */
static const char *why_believed(const struct rounds *rounds, size_t place, bool trusts_sample,
				nanos now)
{
	const struct store *store = rounds->checks->store;
	const struct report *report = &rounds->reports->items[place];
	bool is_outside_sample = place >= rounds->end;

	if (store_has_newer(store, report) || store_is_past(store, report))
		return NULL;
	if (is_outside_sample && trusts_sample && !check_of(rounds, report))
		return "the list says so, and was right about a sample";
	if (is_overdue(rounds, report, now))
		return "the list says so, and the detail route gives no answer";
	return NULL;
}

void rounds_believe_the_list(const struct rounds *rounds, nanos now)
{
	bool trusts_sample = sample_supports_list(rounds, now);
	struct reports believed = { 0 };

	for (size_t i = 0; i < rounds->reports->count; i++) {
		struct report report = rounds->reports->items[i];

		report.reason = why_believed(rounds, i, trusts_sample, now);
		if (!report.reason)
			continue;
		checks_ask_later(rounds->checks, &report, now);
		reports_add(&believed, &report);
	}
	store_commit(rounds->checks->store, &believed);
}
