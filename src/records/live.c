#include "records/live.h"

#include <errno.h>

#include "base/text.h"

/* How many files are fetched for a follower before it has shown that it follows them. */
#define MOST_GUESSES 64

void live_init(struct live *live, struct fleet *fleet, struct gone *gone)
{
	struct buffer text = { 0 };

	buffer_add_string(&text, "{}\n");
	*live = (struct live){ fleet, gone, .empty_object = content_new(&text) };
	lru_init(&live->lru);
	fetches_init(&live->fetches, fleet, gone, &live->lru);
}

void live_destroy(struct live *live)
{
	fetches_destroy(&live->fetches);
	lru_destroy(&live->lru);
	content_unref(live->empty_object);
}

nanos live_lifetime(const struct live *live, unsigned kind)
{
	return live_kinds[kind].lifetime ? live_kinds[kind].lifetime
					 : MAX(live->fleet->config->ttl, MOMENT);
}

static const struct throttle *throttle_for(const struct live *live, unsigned kind)
{
	return &live->fleet->api->lanes[live_kinds[kind].route].throttle;
}

static struct policy policy_for(const struct live *live, unsigned kind, nanos now)
{
	const struct fleet *fleet = live->fleet;
	const struct freshness *listing = &fleet->running.freshness;
	int route_error = streak_route_error(&live->fetches.streaks[kind], now);
	struct policy policy = {
		.ttl = live_lifetime(live, kind),
		.max_stale = fleet->config->max_stale,
		.held = throttle_is_closed(throttle_for(live, kind), now),
	};

	/* Only slow failures are worth predicting. For the others, each file can simply ask. */
	if (listing->error == ETIMEDOUT && now - listing->failed < FAILURE_MEMORY)
		policy.suspicion = ETIMEDOUT;
	else if (route_error == ETIMEDOUT || route_error == EOPNOTSUPP)
		policy.suspicion = route_error;
	return policy;
}

/* Whether the file is missing, or will be old by the time that a reader gets to it. */
static bool is_worth_fetching(const struct live *live, unsigned kind, const char *id, nanos now)
{
	const struct lru_item *file = lru_find(&live->lru, kind, id);
	struct policy policy = policy_for(live, kind, now);
	struct demand demand = demand_new(now, now);

	policy.ttl -= policy.ttl / 8;
	return !file || freshness_is_due(&file->freshness, &policy, &demand);
}

/* A batch costs one request however full it is. A malformed ID would fail all of it. */
static void fill_batch(struct live *live, struct batch *batch, nanos now)
{
	const struct listing *listing = live->fleet->store.shown;
	const struct lru_item *wanted = batch->files[0];
	size_t first = listing_position(listing, wanted->id);

	if (!text_consists_of(wanted->id, TEXT_ID_ALPHABET))
		return;
	for (size_t i = 1; i < listing->count && batch->count < LARGEST_BATCH; i++) {
		const struct sandbox *sandbox = listing->sandboxes[(first + i) % listing->count];

		if (sandbox->running && text_consists_of(sandbox->id, TEXT_ID_ALPHABET) &&
		    is_worth_fetching(live, wanted->kind, sandbox->id, now))
			batch->files[batch->count++] =
				lru_use(&live->lru, wanted->kind, sandbox->id);
	}
}

static void start_fetch(struct live *live, struct lru_item *file, nanos now)
{
	struct batch batch = { 1, { file } };

	if (live_kinds[file->kind].batched)
		fill_batch(live, &batch, now);
	fetches_start(&live->fetches, &batch, now);
}

static bool may_fetch_ahead(const struct live *live, unsigned kind, const char *id, nanos now)
{
	return !live_kinds[kind].batched &&
	       !streak_route_error(&live->fetches.streaks[kind], now) &&
	       !policy_for(live, kind, now).suspicion &&
	       !throttle_is_scarce(throttle_for(live, kind), now) &&
	       is_worth_fetching(live, kind, id, now);
}

void live_prefetch(struct live *live, unsigned kind, const char *id, nanos now)
{
	if (may_fetch_ahead(live, kind, id, now))
		start_fetch(live, lru_use(&live->lru, kind, id), now);
}

static bool is_any_followed(const struct live *live, unsigned kind, nanos since)
{
	const struct lru_item *file;

	TAILQ_FOREACH (file, &live->lru.by_use, link)
		if (file->kind == kind && file->followed && file->followed >= since)
			return true;
	return false;
}

/* One tail -f over many logs polls them one at a time, always in the same order, and would wait for
 * each in turn. So when @file is due, those that were followed since its last turn are fetched with
 * it. In the tail's first round we can only guess at them: they were opened after @file. */
static void fetch_for_follower(struct live *live, const struct lru_item *file, nanos now)
{
	bool first_round = !file->followed && is_any_followed(live, file->kind, now - SECOND);
	unsigned guesses = first_round ? MOST_GUESSES : 0;

	for (struct lru_item *other = TAILQ_PREV(file, lru_items, link); other;
	     other = TAILQ_PREV(other, lru_items, link)) {
		bool follows = file->followed && other->followed >= file->followed;

		if (other->kind != file->kind || !(follows || guesses) ||
		    !may_fetch_ahead(live, other->kind, other->id, now))
			continue;
		guesses -= !follows;
		start_fetch(live, other, now);
	}
}

/* Whether a route under suspicion has just shown again that it fails, so that a glob over a
 * thousand files need not find that out for each. A file that has failed before shows nothing. */
static bool is_futile(const struct live *live, unsigned kind, int suspicion, nanos now)
{
	if (suspicion == EOPNOTSUPP)
		return now - live->fetches.streaks[kind].latest < ROUTE_MEMORY;
	return suspicion && now - fetches_oldest_first_try(&live->fetches, kind) >= GRACE;
}

int live_demand(struct live *live, unsigned kind, const char *id, bool following,
		struct demand *demand, struct content **content)
{
	const struct sandbox *sandbox = listing_find(live->fleet->store.shown, id);

	if (live_kinds[kind].batched && !(sandbox && sandbox->running)) {
		*content = live->empty_object;
		return 0;
	}
	struct lru_item *file = lru_find(&live->lru, kind, id);
	struct policy policy = policy_for(live, kind, demand->now);

	file = file ? file : lru_use(&live->lru, kind, id);
	if (freshness_is_due(&file->freshness, &policy, demand) &&
	    !is_futile(live, kind, policy.suspicion, demand->now)) {
		start_fetch(live, file, demand->now);
		if (following)
			fetch_for_follower(live, file, demand->now);
	}
	lru_use(&live->lru, kind, id);
	if (following)
		lru_note_followed(&live->lru, file, demand->now);
	*content = file->content;
	return freshness_answer(&file->freshness, &policy, demand);
}
