#include "cache/live/live.h"

#include <errno.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "cache/live/metrics.h"

/* This many failures in a row are the route's, and not one sandbox's. */
#define SUSPICIOUS_STREAK 3
/* How long a missing route is not asked for again, and one file's error outlasts
 * others' success. */
#define ROUTE_MEMORY (5 * SECOND)

/* The requests for one file, or for one batch. */
struct fetch {
	TAILQ_ENTRY(fetch) link;
	struct live *live;
	struct request *request;
	enum live_kind kind;
	size_t count;
	struct live_file *files[SAMPLES_PER_BATCH];
};

static struct request *ask_logs(struct client *client, const struct fetch *fetch,
				struct handler handler, nanos now)
{
	bool forward;
	int64_t cursor;

	log_merge_next_page(fetch->files[0]->log_merge, &forward, &cursor);
	return routes_logs(client, fetch->files[0]->id, forward, cursor, handler, now);
}

static struct request *ask_detail(struct client *client, const struct fetch *fetch,
				  struct handler handler, nanos now)
{
	return routes_detail(client, fetch->files[0]->id, handler, now);
}

static struct request *ask_latest(struct client *client, const struct fetch *fetch,
				  struct handler handler, nanos now)
{
	const char *ids[SAMPLES_PER_BATCH];

	for (size_t i = 0; i < fetch->count; i++)
		ids[i] = fetch->files[i]->id;
	return routes_metrics_latest(client, ids, fetch->count, handler, now);
}

static struct request *ask_history(struct client *client, const struct fetch *fetch,
				   struct handler handler, nanos now)
{
	return routes_metrics_history(client, fetch->files[0]->id, handler, now);
}

static bool take_logs(struct live_file *file, const struct sandbox *sandbox, cJSON *body,
		      struct buffer *text)
{
	(void)sandbox;
	return log_merge_take_page(file->log_merge, json_get(body, "logs"), text);
}

static bool take_detail(struct live_file *file, const struct sandbox *sandbox, cJSON *body,
			struct buffer *text)
{
	(void)file, (void)sandbox;
	json_print_pretty(text, body);
	buffer_add_char(text, '\n');
	return true;
}

static bool take_latest(struct live_file *file, const struct sandbox *sandbox, cJSON *body,
			struct buffer *text)
{
	metrics_print_latest(text, sandbox, json_get(json_get(body, "sandboxes"), file->id));
	return true;
}

static bool take_history(struct live_file *file, const struct sandbox *sandbox, cJSON *body,
			 struct buffer *text)
{
	(void)file, (void)sandbox;
	metrics_print_history(text, body);
	return true;
}

static void begin_log_merge(struct fetch *fetch, nanos now)
{
	struct live_file *file = fetch->files[0];

	(void)now;
	if (!file->log_merge)
		file->log_merge = log_merge_new();
	log_merge_begin(file->log_merge);
}

static void fill_batch(struct fetch *fetch, nanos now);

static const struct kind {
	struct request *(*ask)(struct client *client, const struct fetch *fetch,
			       struct handler handler, nanos now);
	/* Appends to @text, and tells whether the file is complete. @sandbox may be NULL. */
	bool (*take)(struct live_file *file, const struct sandbox *sandbox, cJSON *body,
		     struct buffer *text);
	enum activity activity;
	bool grows;
	nanos lifetime;				       /* 0 for ttl */
	void (*begin)(struct fetch *fetch, nanos now); /* before the first request, if need be */
} kinds[LIVE_KINDS] = {
	[LIVE_LOGS] = { ask_logs, take_logs, ACTIVITY_LOGS, .begin = begin_log_merge,
			.grows = true },
	[LIVE_DETAIL] = { ask_detail, take_detail, .activity = ACTIVITY_DETAIL },
	[LIVE_METRICS_LATEST] = { ask_latest, take_latest, ACTIVITY_METRICS_LATEST,
				  .lifetime = METRICS_PERIOD, .begin = fill_batch },
	[LIVE_METRICS_HISTORY] = { ask_history, take_history, ACTIVITY_METRICS_HISTORY,
				   .lifetime = METRICS_PERIOD },
};

void live_init(struct live *live, struct fleet *fleet)
{
	struct buffer text = { 0 };

	metrics_print_latest(&text, NULL, NULL);
	*live = (struct live){ .fleet = fleet, .no_sample = content_new(&text) };
	lru_init(&live->lru);
	TAILQ_INIT(&live->fetches);
}

void live_destroy(struct live *live)
{
	for (struct fetch *fetch = TAILQ_FIRST(&live->fetches), *next; fetch; fetch = next) {
		next = TAILQ_NEXT(fetch, link);
		client_cancel(fetch->request);
		free(fetch);
	}
	lru_destroy(&live->lru);
	content_unref(live->no_sample);
}

static bool take_reply(struct live *live, struct live_file *file, cJSON *body)
{
	const struct sandbox *sandbox = listing_find(live->fleet->store.shown, file->id);
	struct buffer text = { 0 };
	bool complete = kinds[file->kind].take(file, sandbox, body, &text);

	if (kinds[file->kind].grows && file->content)
		content_append(file->content, &text, LOG_FILE_LIMIT);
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
	enum activity activity = kinds[fetch->kind].activity;

	if (fault->code && fault->code != ENOENT) {
		*streak = (struct streak){ streak->failures + 1, fault->code, now };
		health_report(live->fleet->health, activity, fault);
	} else {
		if (fetch->files[0]->freshness.failures || streak->failures >= SUSPICIOUS_STREAK ||
		    now - streak->latest >= ROUTE_MEMORY)
			health_clear(live->fleet->health, activity);
		streak->failures = 0;
	}
	for (size_t i = 0; i < fetch->count; i++) {
		struct freshness *freshness = &fetch->files[i]->freshness;

		if (fault->code == ENOENT) /* an answer, so the old data does not stand in for it */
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
	fetch->request = kinds[fetch->kind].ask(fetch->live->fleet->client, fetch,
						(struct handler){ on_reply, fetch, false }, now);
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct fetch *fetch = context;
	bool complete = true;

	for (size_t i = 0; reply->body && i < fetch->count; i++)
		complete = take_reply(fetch->live, fetch->files[i], reply->body);
	if (!complete) {
		ask(fetch, now);
		return;
	}
	note_outcome(fetch, &reply->fault, now);
	TAILQ_REMOVE(&fetch->live->fetches, fetch, link);
	free(fetch);
}

nanos live_lifetime(const struct live *live, enum live_kind kind)
{
	return kinds[kind].lifetime ? kinds[kind].lifetime : MAX(live->fleet->config->ttl, MOMENT);
}

static bool is_failing(const struct streak *streak, nanos now)
{
	return streak->failures >= SUSPICIOUS_STREAK && now - streak->latest < FAILURE_MEMORY;
}

static struct policy policy_for(const struct live *live, enum live_kind kind, nanos now)
{
	const struct fleet *fleet = live->fleet;
	const struct streak *streak = &live->streaks[kind];
	struct policy policy = {
		.ttl = live_lifetime(live, kind),
		.max_stale = fleet->config->max_stale,
		.held = now < client_throttle(fleet->client)->closed_until,
	};

	/* Other errors come quickly, so each file can find out for itself. */
	if (fleet->freshness.error == ETIMEDOUT && now - fleet->freshness.failed < FAILURE_MEMORY)
		policy.suspicion = ETIMEDOUT;
	else if (is_failing(streak, now) &&
		 (streak->error == ETIMEDOUT || streak->error == EOPNOTSUPP))
		policy.suspicion = streak->error;
	return policy;
}

/* Whether the file is missing, or will be old by the time that a reader gets to it. */
static bool is_worth_fetching(const struct live *live, enum live_kind kind, const char *id,
			      nanos now)
{
	const struct live_file *file = lru_find(&live->lru, kind, id);
	struct policy policy = policy_for(live, kind, now);
	struct demand demand = demand_new(now, now);

	policy.ttl -= policy.ttl / 8;
	return !file || freshness_is_due(&file->freshness, &policy, &demand);
}

static void add_file(struct fetch *fetch, const char *id, nanos now)
{
	struct live_file *file = lru_use(&fetch->live->lru, fetch->kind, id);

	freshness_begin(&file->freshness, now);
	fetch->files[fetch->count++] = file;
}

/* A batch costs the same request however full it is. One odd ID would fail all of it. */
static void fill_batch(struct fetch *fetch, nanos now)
{
	const struct listing *listing = fetch->live->fleet->store.shown;
	size_t first = listing_position(listing, fetch->files[0]->id);

	if (!text_consists_of(fetch->files[0]->id, TEXT_ID_ALPHABET))
		return;
	for (size_t i = 0; i < listing->count && fetch->count < SAMPLES_PER_BATCH; i++) {
		const struct sandbox *sandbox = listing->sandboxes[(first + i) % listing->count];

		if (sandbox->running && text_consists_of(sandbox->id, TEXT_ID_ALPHABET) &&
		    is_worth_fetching(fetch->live, fetch->kind, sandbox->id, now))
			add_file(fetch, sandbox->id, now);
	}
}

static void start_fetch(struct live *live, enum live_kind kind, const char *id, nanos now)
{
	struct fetch *fetch = xzalloc(sizeof(*fetch));

	fetch->live = live;
	fetch->kind = kind;
	TAILQ_INSERT_TAIL(&live->fetches, fetch, link);
	add_file(fetch, id, now);
	if (kinds[kind].begin)
		kinds[kind].begin(fetch, now);
	ask(fetch, now);
}

/* Whether a route under suspicion has just shown again that it fails, so that a glob over a
 * thousand files need not find that out for each. */
static bool is_futile(const struct live *live, enum live_kind kind, int suspicion, nanos now)
{
	const struct fetch *fetch;

	if (suspicion == EOPNOTSUPP)
		return now - live->streaks[kind].latest < ROUTE_MEMORY;
	TAILQ_FOREACH (fetch, &live->fetches, link)
		if (suspicion && fetch->kind == kind &&
		    now - fetch->files[0]->freshness.started >= GRACE)
			return true;
	return false;
}

int live_demand(struct live *live, enum live_kind kind, const char *id, struct demand *demand,
		struct content **content)
{
	const struct sandbox *sandbox = listing_find(live->fleet->store.shown, id);

	if (kind == LIVE_METRICS_LATEST && !(sandbox && sandbox->running)) {
		*content = live->no_sample;
		return 0;
	}
	struct live_file *file = lru_use(&live->lru, kind, id);
	struct policy policy = policy_for(live, kind, demand->now);

	if (freshness_is_due(&file->freshness, &policy, demand) &&
	    !is_futile(live, kind, policy.suspicion, demand->now))
		start_fetch(live, kind, id, demand->now);
	*content = file->content;
	return freshness_answer(&file->freshness, &policy, demand);
}

void live_note_followed(struct live *live, enum live_kind kind, const char *id)
{
	lru_note_followed(&live->lru, lru_use(&live->lru, kind, id));
}

void live_prefetch(struct live *live, enum live_kind kind, const char *id, nanos now)
{
	if (kind != LIVE_METRICS_LATEST && !live->fleet->freshness.failures &&
	    !is_failing(&live->streaks[kind], now) &&
	    now >= client_throttle(live->fleet->client)->scarce_until &&
	    is_worth_fetching(live, kind, id, now))
		start_fetch(live, kind, id, now);
}
