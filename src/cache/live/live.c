#include "cache/live/live.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "cache/live/kinds.h"

/* After this many failures in a row, we blame the route and not one sandbox. */
#define SUSPICIOUS_STREAK 3
/* For this long, a missing route is not asked for again, and one file's error stays in status.json
 * even though other files work. */
#define ROUTE_MEMORY (5 * SECOND)

/* The requests for one file, or for one batch. */
struct fetch {
	TAILQ_ENTRY(fetch) link;
	struct live *live;
	struct request *request;
	unsigned kind;
	struct batch batch;
};

void live_init(struct live *live, struct fleet *fleet)
{
	struct buffer text = { 0 };

	buffer_add_string(&text, "{}\n");
	*live = (struct live){ .fleet = fleet, .empty_object = content_new(&text) };
	lru_init(&live->lru);
	TAILQ_INIT(&live->fetches);
}

void live_destroy(struct live *live)
{
	for (struct fetch *fetch = TAILQ_FIRST(&live->fetches), *next; fetch; fetch = next) {
		next = TAILQ_NEXT(fetch, link);
		queue_cancel(fetch->request);
		free(fetch);
	}
	lru_destroy(&live->lru);
	content_unref(live->empty_object);
}

static bool take_reply(struct live *live, struct lru_item *file, cJSON *body)
{
	const struct sandbox *sandbox = listing_find(live->fleet->store.shown, file->id);
	struct buffer text = { 0 };
	bool complete = live_kind(file->kind)->take(file, sandbox, body, &text);

	if (live_kind(file->kind)->file.grows && file->content)
		content_append(file->content, &text, GROWING_FILE_LIMIT);
	else if (complete)
		content_replace(&file->content, &text);
	buffer_free(&text);
	lru_weigh(&live->lru, file);
	return complete;
}

static void note_outcome(struct fetch *fetch, const struct fault *fault, nanos now)
{
	struct live *live = fetch->live;
	struct streak *streak = &live->streaks[fetch->kind];
	enum activity activity = ACTIVITY_LIVE + fetch->kind;

	if (fault->code && fault->code != ENOENT) {
		*streak = (struct streak){ streak->failures + 1, fault->code, now };
		health_report(live->fleet->health, activity, fault);
	} else {
		if (fetch->batch.files[0]->freshness.failures ||
		    streak->failures >= SUSPICIOUS_STREAK || now - streak->latest >= ROUTE_MEMORY)
			health_clear(live->fleet->health, activity);
		streak->failures = 0;
	}
	for (size_t i = 0; i < fetch->batch.count; i++) {
		struct freshness *freshness = &fetch->batch.files[i]->freshness;

		if (fault->code ==
		    ENOENT) /* The sandbox is gone, so old data must not be served. */
			freshness->fetched = LONG_AGO;
		if (fault->code)
			freshness_fail(freshness, fault->code, 0, now);
		else
			freshness_succeed(freshness, now);
	}
}

static void on_reply(void *context, struct reply *reply, nanos now);

static void ask(struct fetch *fetch, nanos now)
{
	fetch->request = live_kind(fetch->kind)
				 ->ask(fetch->live->fleet->api, &fetch->batch,
				       (struct handler){ on_reply, .context = fetch }, now);
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct fetch *fetch = context;
	bool complete = true;

	for (size_t i = 0; reply->body && i < fetch->batch.count; i++)
		complete = take_reply(fetch->live, fetch->batch.files[i], reply->body);
	if (!complete) {
		ask(fetch, now);
		return;
	}
	note_outcome(fetch, &reply->fault, now);
	TAILQ_REMOVE(&fetch->live->fetches, fetch, link);
	free(fetch);
}

nanos live_lifetime(const struct live *live, unsigned kind)
{
	return live_kind(kind)->lifetime ? live_kind(kind)->lifetime
					 : MAX(live->fleet->config->ttl, MOMENT);
}

static bool is_failing(const struct streak *streak, nanos now)
{
	return streak->failures >= SUSPICIOUS_STREAK && now - streak->latest < FAILURE_MEMORY;
}

static struct policy policy_for(const struct live *live, unsigned kind, nanos now)
{
	const struct fleet *fleet = live->fleet;
	const struct streak *streak = &live->streaks[kind];
	struct policy policy = {
		.ttl = live_lifetime(live, kind),
		.max_stale = fleet->config->max_stale,
		.held = throttle_is_closed(&fleet->api->lanes[live_kind(kind)->route].throttle,
					   now),
	};

	/* Only slow failures are worth predicting. For the others, each file can simply ask. */
	if (fleet->freshness.error == ETIMEDOUT && now - fleet->freshness.failed < FAILURE_MEMORY)
		policy.suspicion = ETIMEDOUT;
	else if (is_failing(streak, now) &&
		 (streak->error == ETIMEDOUT || streak->error == EOPNOTSUPP))
		policy.suspicion = streak->error;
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

static void add_file(struct fetch *fetch, const char *id, nanos now)
{
	struct lru_item *file = lru_use(&fetch->live->lru, fetch->kind, id);

	freshness_begin(&file->freshness, now);
	fetch->batch.files[fetch->batch.count++] = file;
}

/* A batch costs one request however full it is. A malformed ID would fail all of it. */
static void fill_batch(struct fetch *fetch, nanos now)
{
	const struct listing *listing = fetch->live->fleet->store.shown;
	size_t first = listing_position(listing, fetch->batch.files[0]->id);

	if (!text_consists_of(fetch->batch.files[0]->id, TEXT_ID_ALPHABET))
		return;
	for (size_t i = 0; i < listing->count && fetch->batch.count < SAMPLES_PER_BATCH; i++) {
		const struct sandbox *sandbox = listing->sandboxes[(first + i) % listing->count];

		if (sandbox->running && text_consists_of(sandbox->id, TEXT_ID_ALPHABET) &&
		    is_worth_fetching(fetch->live, fetch->kind, sandbox->id, now))
			add_file(fetch, sandbox->id, now);
	}
}

static void start_fetch(struct live *live, unsigned kind, const char *id, nanos now)
{
	struct fetch *fetch = xzalloc(sizeof(*fetch));

	fetch->live = live;
	fetch->kind = kind;
	TAILQ_INSERT_TAIL(&live->fetches, fetch, link);
	add_file(fetch, id, now);
	if (live_kind(kind)->batched)
		fill_batch(fetch, now);
	if (live_kind(kind)->begin)
		live_kind(kind)->begin(fetch->batch.files[0]);
	ask(fetch, now);
}

/* Whether a route under suspicion has just shown again that it fails, so that a glob over a
 * thousand files need not find that out for each. */
static bool is_futile(const struct live *live, unsigned kind, int suspicion, nanos now)
{
	const struct fetch *fetch;

	if (suspicion == EOPNOTSUPP)
		return now - live->streaks[kind].latest < ROUTE_MEMORY;
	TAILQ_FOREACH (fetch, &live->fetches, link)
		if (suspicion && fetch->kind == kind &&
		    now - fetch->batch.files[0]->freshness.started >= GRACE)
			return true;
	return false;
}

int live_demand(struct live *live, unsigned kind, const char *id, bool following,
		struct demand *demand, struct content **content)
{
	const struct sandbox *sandbox = listing_find(live->fleet->store.shown, id);

	if (live_kind(kind)->batched && !(sandbox && sandbox->running)) {
		*content = live->empty_object;
		return 0;
	}
	struct lru_item *file = lru_use(&live->lru, kind, id);
	struct policy policy = policy_for(live, kind, demand->now);

	if (freshness_is_due(&file->freshness, &policy, demand) &&
	    !is_futile(live, kind, policy.suspicion, demand->now))
		start_fetch(live, kind, id, demand->now);
	if (following)
		lru_note_followed(&live->lru, file);
	*content = file->content;
	return freshness_answer(&file->freshness, &policy, demand);
}

void live_prefetch(struct live *live, unsigned kind, const char *id, nanos now)
{
	if (!live_kind(kind)->batched && !live->fleet->freshness.failures &&
	    !is_failing(&live->streaks[kind], now) &&
	    !throttle_is_scarce(&live->fleet->api->lanes[live_kind(kind)->route].throttle, now) &&
	    is_worth_fetching(live, kind, id, now))
		start_fetch(live, kind, id, now);
}
