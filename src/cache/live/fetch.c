#include "cache/live/fetch.h"

#include <errno.h>
#include <stdlib.h>

/* One request that is under way. */
struct asking {
	LIST_ENTRY(asking) link;
	struct fetch *fetch;
	struct request *request;
	size_t offset;
};

void fetch_free(struct fetch *fetch)
{
	for (struct asking *asking = LIST_FIRST(&fetch->askings), *next; asking; asking = next) {
		next = LIST_NEXT(asking, link);
		queue_cancel(asking->request);
		free(asking);
	}
	TAILQ_REMOVE(&fetch->live->fetches, fetch, link);
	free(fetch);
}

/* Every file begins with the header, and so does the one that a rotation starts. */
static void append(struct lru_item *file, const char *header, const struct buffer *lines)
{
	struct buffer text = { 0 };

	if (!file->content)
		file->content = content_new(&text);
	uint64_t size = content_end(file->content) - file->content->start;

	if (header && (!size || (lines->size && size + lines->size > GROWING_FILE_LIMIT)))
		buffer_add_string(&text, header);
	if (lines->size)
		buffer_add(&text, lines->data, lines->size);
	content_append(file->content, &text, GROWING_FILE_LIMIT);
	buffer_free(&text);
}

static int take_page(struct live *live, struct lru_item *file, const struct live_page *page,
		     struct fault *fault)
{
	const struct live_kind *kind = &live_kinds[file->kind];
	struct buffer text = { 0 };
	int answer = kind->take(file, page, &text, fault);

	if (kind->file.grows && (file->content || (!answer && kind->header)))
		append(file, kind->header, &text);
	else if (!answer)
		content_replace(&file->content, &text);
	buffer_free(&text);
	lru_weigh(&live->lru, file);
	return answer;
}

static void note_health(const struct fetch *fetch, const struct fault *fault, nanos now)
{
	struct live *live = fetch->live;
	struct streak *streak = &live->streaks[fetch->kind];
	const struct lru_item *file = fetch->batch.files[0];

	if (fault->code && fault->code != ENOENT) {
		streak_note_failure(streak, file->id, fault->code, file->freshness.started, now);
		health_report(live->fleet->health, ACTIVITY_LIVE + fetch->kind, fault);
		return;
	}
	if (file->freshness.failures || streak_route_error(streak, now) ||
	    now - streak->latest >= ROUTE_MEMORY)
		health_clear(live->fleet->health, ACTIVITY_LIVE + fetch->kind);
	streak_note_success(streak, now);
}

static void end(struct fetch *fetch, const struct fault *fault, nanos now)
{
	note_health(fetch, fault, now);
	for (size_t i = 0; i < fetch->batch.count; i++) {
		struct freshness *freshness = &fetch->batch.files[i]->freshness;

		/* The sandbox is gone, so old data must not be served. */
		if (fault->code == ENOENT)
			freshness->fetched = LONG_AGO;
		if (fault->code)
			freshness_fail(freshness, fault->code, 0, now);
		else
			freshness_succeed(freshness, now);
	}
	fetch_free(fetch);
}

static void on_reply(void *context, struct reply *reply, nanos now);

static void ask(struct fetch *fetch, nanos now)
{
	const struct live_kind *kind = &live_kinds[fetch->kind];
	struct buffer path = { 0 };
	size_t offset = 0;

	while ((kind->parallel || LIST_EMPTY(&fetch->askings)) &&
	       kind->next_path(&fetch->batch, &path, &offset)) {
		struct asking *asking = xmalloc(sizeof(*asking));

		*asking = (struct asking){ .fetch = fetch, .offset = offset };
		asking->request =
			e2b_send(fetch->live->fleet->api, kind->route, buffer_take(&path), NULL,
				 (struct handler){ on_reply, .context = asking }, now);
		LIST_INSERT_HEAD(&fetch->askings, asking, link);
	}
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct asking *asking = context;
	struct fetch *fetch = asking->fetch;
	struct live *live = fetch->live;
	struct live_page page = { reply->body, asking->offset, e2b_time(live->fleet->api, now),
				  live->fleet->store.shown, &live->history_filter };
	int answer = 0;

	LIST_REMOVE(asking, link);
	free(asking);
	history_filter_learn(&live->history_filter, live->fleet->store.kept, live->gone->seen);
	for (size_t i = 0; reply->body && i < fetch->batch.count; i++)
		answer = take_page(live, fetch->batch.files[i], &page, &reply->fault);
	if (answer == PENDING)
		ask(fetch, now);
	else
		end(fetch, &reply->fault, now);
}

void fetch_start(struct live *live, unsigned kind, const struct batch *batch, nanos now)
{
	struct fetch *fetch = xmalloc(sizeof(*fetch));

	*fetch = (struct fetch){ .live = live, .kind = kind, .batch = *batch };
	TAILQ_INSERT_TAIL(&live->fetches, fetch, link);
	for (size_t i = 0; i < batch->count; i++)
		freshness_begin(&batch->files[i]->freshness, now);
	if (live_kinds[kind].begin)
		live_kinds[kind].begin(batch->files[0], e2b_time(live->fleet->api, now));
	ask(fetch, now);
}
