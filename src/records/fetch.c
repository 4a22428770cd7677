#include "records/fetch.h"

#include <errno.h>
#include <stdlib.h>

/* The requests for one file, or for one batch. */
struct fetch {
	TAILQ_ENTRY(fetch) link;
	struct fetches *fetches;
	unsigned kind;
	struct batch batch;
	nanos lost_time; /* the queue's, when the fetch began */
	LIST_HEAD(, pending_page) pages;
};

struct pending_page {
	LIST_ENTRY(pending_page) link;
	struct fetch *fetch;
	struct request *request;
	size_t offset;
};

static void fetch_free(struct fetch *fetch)
{
	for (struct pending_page *pending = LIST_FIRST(&fetch->pages), *next; pending;
	     pending = next) {
		next = LIST_NEXT(pending, link);
		queue_cancel(pending->request);
		free(pending);
	}
	TAILQ_REMOVE(&fetch->fetches->under_way, fetch, link);
	free(fetch);
}

void fetches_init(struct fetches *fetches, struct fleet *fleet, const struct gone *gone,
		  struct lru *lru)
{
	*fetches = (struct fetches){ fleet, gone, lru,
				     .history_filter = { .filter = &fleet->config->filter } };
	TAILQ_INIT(&fetches->under_way);
}

void fetches_destroy(struct fetches *fetches)
{
	for (struct fetch *fetch = TAILQ_FIRST(&fetches->under_way), *next; fetch; fetch = next) {
		next = TAILQ_NEXT(fetch, link);
		fetch_free(fetch);
	}
	history_filter_destroy(&fetches->history_filter);
}

static int take_page(struct fetches *fetches, struct lru_item *file, const struct live_page *page,
		     struct fault *fault)
{
	const struct live_kind *kind = &live_kinds[file->kind];
	struct buffer text = { 0 };
	int answer = kind->take(file, page, &text, fault);

	if (kind->file.grows && file->content)
		content_append(file->content, &text, GROWING_FILE_LIMIT);
	else if (!answer)
		content_replace(&file->content, &text);
	buffer_free(&text);
	lru_weigh(fetches->lru, file);
	return answer;
}

static void note_health(const struct fetch *fetch, const struct fault *fault, nanos now)
{
	struct fetches *fetches = fetch->fetches;
	struct streak *streak = &fetches->streaks[fetch->kind];
	const struct lru_item *file = fetch->batch.files[0];

	if (fault->code && fault->code != ENOENT) {
		streak_note_failure(streak, file->id, fault->code, file->freshness.started, now);
		health_report(fetches->fleet->health, ACTIVITY_LIVE + fetch->kind, fault);
		return;
	}
	if (file->freshness.failures || streak_route_error(streak, now) ||
	    now - streak->latest >= ROUTE_MEMORY)
		health_clear(fetches->fleet->health, ACTIVITY_LIVE + fetch->kind);
	streak_note_success(streak, now);
}

/* Time in which the daemon did not run counts toward the age of the pages read before it. */
static void end(struct fetch *fetch, const struct fault *fault, nanos now)
{
	nanos lost = queue_lost_time(fetch->fetches->fleet->api->queue) - fetch->lost_time;

	note_health(fetch, fault, now);
	for (size_t i = 0; i < fetch->batch.count; i++) {
		struct freshness *freshness = &fetch->batch.files[i]->freshness;

		/* The sandbox is gone, so old data must not be served. */
		if (fault->code == ENOENT)
			freshness->fetched = LONG_AGO;
		if (fault->code)
			freshness_fail(freshness, fault->code, 0, now);
		else
			freshness_succeed(freshness, now - lost);
	}
	fetch_free(fetch);
}

static void on_reply(void *context, struct reply *reply, nanos now);

static void ask(struct fetch *fetch, nanos now)
{
	const struct live_kind *kind = &live_kinds[fetch->kind];
	struct buffer path = { 0 };
	size_t offset = 0;

	while ((kind->parallel || LIST_EMPTY(&fetch->pages)) &&
	       kind->next_path(&fetch->batch, &path, &offset)) {
		struct pending_page *pending = xmalloc(sizeof(*pending));

		*pending = (struct pending_page){ .fetch = fetch, .offset = offset };
		pending->request =
			e2b_send(fetch->fetches->fleet->api, kind->route, buffer_take(&path), NULL,
				 (struct handler){ on_reply, .context = pending }, now);
		LIST_INSERT_HEAD(&fetch->pages, pending, link);
	}
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct pending_page *pending = context;
	struct fetch *fetch = pending->fetch;
	struct fetches *fetches = fetch->fetches;
	struct live_page page = { reply->body, pending->offset, e2b_time(fetches->fleet->api, now),
				  fetches->fleet->store.shown, &fetches->history_filter };
	int answer = 0;

	LIST_REMOVE(pending, link);
	free(pending);
	history_filter_learn(&fetches->history_filter, fetches->fleet->store.kept,
			     fetches->gone->seen);
	for (size_t i = 0; reply->body && i < fetch->batch.count; i++)
		answer = take_page(fetches, fetch->batch.files[i], &page, &reply->fault);
	if (answer == PENDING)
		ask(fetch, now);
	else
		end(fetch, &reply->fault, now);
}

void fetches_start(struct fetches *fetches, const struct batch *batch, nanos now)
{
	struct fetch *fetch = xmalloc(sizeof(*fetch));
	unsigned kind = batch->files[0]->kind;

	*fetch = (struct fetch){ .fetches = fetches, .kind = kind, .batch = *batch };
	fetch->lost_time = queue_lost_time(fetches->fleet->api->queue);
	TAILQ_INSERT_TAIL(&fetches->under_way, fetch, link);
	for (size_t i = 0; i < batch->count; i++)
		freshness_begin(&batch->files[i]->freshness, now);
	if (live_kinds[kind].begin)
		live_kinds[kind].begin(batch->files[0], e2b_time(fetches->fleet->api, now));
	ask(fetch, now);
}

nanos fetches_oldest_first_try(const struct fetches *fetches, unsigned kind)
{
	const struct fetch *fetch;

	TAILQ_FOREACH (fetch, &fetches->under_way, link)
		if (fetch->kind == kind && !fetch->batch.files[0]->freshness.failures)
			return fetch->batch.files[0]->freshness.started;
	return FOREVER;
}
