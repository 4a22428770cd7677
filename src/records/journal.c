#include "records/journal.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/timestamp.h"

#define MOST_BYTES ((size_t)256 << 20)
/* A journal of N pages is read again from its beginning after N times this interval. So any late
 * entry is found, and the rate of requests does not depend on the journal's length. */
#define REREADING_INTERVAL (60 * SECOND)
/* A journal that nobody has asked for yet, as when a glob is read ahead, stops at this length. */
#define MOST_PAGES_ON_A_GUESS 10
/* If reading a whole journal takes this long, another pass follows for what came meanwhile. */
#define LONG_PASS (5 * SECOND)
/* A journal that is too long stays refused for this many times as long as it took to find out. */
#define REFUSAL_FACTOR 10

const struct journal_type *journal_type_of(const struct journal *journal)
{
	return (const struct journal_type *)journal->resource.type;
}

static int64_t service_time(const struct journal *journal, nanos now)
{
	return timestamp_to_micros(e2b_time(journal->resource.pool->cache->api, now));
}

static void drop_round(struct journal *journal)
{
	for (size_t i = 0; i < JOURNAL_WIDEST_ROUND; i++) {
		cJSON_Delete(journal->round[i]);
		journal->round[i] = NULL;
	}
}

void journal_release(struct resource *resource)
{
	struct journal *journal = (struct journal *)resource;

	drop_round(journal);
	if (journal->state)
		journal_type_of(journal)->format->release(journal->state);
	free(journal->state);
}

/* Empties @journal, as if it had never been read. Whoever has it open gets an error. */
static void reset(struct journal *journal, nanos now)
{
	struct resource *resource = &journal->resource;

	journal_release(resource);
	*journal = (struct journal){ .resource = *resource };
	content_discard(resource->content);
	content_unref(resource->content);
	resource->content = NULL;
	resource->memory = 0;
	resource_invalidate(resource, now);
}

/* A round that was stopped has kept the replies that came, so those are not asked for again. */
static void send_round(struct journal *journal, nanos now)
{
	const struct journal_type *type = journal_type_of(journal);
	char *queries[JOURNAL_WIDEST_ROUND];
	size_t width = type->format->plan_round(journal, queries);

	journal->missing = 0;
	for (size_t i = 0; i < width; i++) {
		if (!journal->round[i]) {
			char *path = xformat("%s%s%s?%s", type->prefix, journal->resource.item.key,
					     type->suffix, queries[i]);

			resource_ask(&journal->resource, path, i, now);
			journal->missing++;
		}
		free(queries[i]);
	}
	journal->pages += journal->missing;
}

void journal_ask(struct resource *resource, nanos now)
{
	struct journal *journal = (struct journal *)resource;
	const struct journal_format *format = journal_type_of(journal)->format;
	nanos since = resource->pool->cache->config->since;

	if (!resource->content) {
		resource->content = content_new(&(struct buffer){ 0 });
		buffer_add_string(&resource->content->held, format->header);
		journal->state = xzalloc(format->state_size);
		journal->begins = since == FOREVER
					  ? INT64_MIN
					  : service_time(journal, now) - since / MICROSECOND;
	}
	if (!journal->pages) {
		journal->began = now;
		journal->reads_all = now >= journal->next_reading_of_all;
		format->begin_pass(journal, service_time(journal, now));
	}
	send_round(journal, now);
}

static int refuse(struct journal *journal, struct fault *fault, nanos now)
{
	nanos until = journal->refused_until;
	bool has_grown = journal->complete;

	if (now >= until)
		until = now +
			REFUSAL_FACTOR * (now - freshness_started(journal->resource.freshness));
	reset(journal, now);
	/* The service may have dropped its oldest entries by now, so a new reading may well fit. */
	if (has_grown)
		return 0;
	journal->refused_until = until;
	fault_set(fault, EFBIG,
		  "a log or a history has over 1,000,000 lines or 256 MiB; mount with a shorter "
		  "since, such as since=1d");
	return EFBIG;
}

/* lru_trim() spares recent items whatever their size, but this pool's limit is a strict one. */
static bool make_room(struct lru *lru)
{
	lru_trim(lru);
	for (struct lru_item *item = TAILQ_LAST(&lru->by_use, lru_items), *newer;
	     item && lru->cost > lru->limit; item = newer) {
		newer = TAILQ_PREV(item, lru_items, link);
		if (!item->pins)
			lru_drop(lru, item);
	}
	return lru->cost <= lru->limit;
}

static void end_pass(struct journal *journal, nanos now)
{
	struct buffer *text = &journal->resource.content->held;

	/* The pool counts only the text, so the room to grow is given back. */
	text->capacity = text->size + 1;
	text->data = xrealloc(text->data, text->capacity);
	if (journal->reads_all)
		journal->next_reading_of_all = now + (nanos)journal->pages * REREADING_INTERVAL;
	/* A pass that was resumed, or that took long to read all, is already out of date. The pass
	 * that follows it is neither, so a reader's wait has an end. */
	if (journal->began < freshness_started(journal->resource.freshness) ||
	    (journal->reads_all && journal->pages > 1 && now - journal->began > LONG_PASS))
		resource_invalidate(&journal->resource, now);
	journal->pages = 0;
	journal->complete = true;
}

static int take_round(struct journal *journal, struct fault *fault, nanos now)
{
	struct resource *resource = &journal->resource;
	size_t size = resource->content->held.size;
	int answer = journal_type_of(journal)->format->take_round(
		journal, journal->round, service_time(journal, now), fault);

	if (resource->content->held.size > size)
		resource->content->modified = timestamp_now();
	if (journal->lines > JOURNAL_MOST_LINES || now < journal->refused_until ||
	    resource->content->held.size + journal->waiting > MOST_BYTES)
		return refuse(journal, fault, now);
	resource_weigh(resource);
	if (!make_room(&resource->pool->lru)) {
		reset(journal, now);
		fault_set(fault, ENOMEM,
			  "the logs and histories that are being fetched need over 512 MiB; read "
			  "fewer at once, or mount with a shorter since");
		return ENOMEM;
	}
	if (!answer)
		end_pass(journal, now);
	return answer;
}

int journal_take(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct journal *journal = (struct journal *)resource;

	journal->round[tag] = reply->body;
	reply->body = NULL;
	if (!reply->fault.code && --journal->missing)
		return PENDING;
	int answer =
		reply->fault.code ? reply->fault.code : take_round(journal, &reply->fault, now);

	drop_round(journal);
	if (answer != PENDING)
		return answer;
	if (resource_is_guess(resource) && journal->pages >= MOST_PAGES_ON_A_GUESS) {
		resource_invalidate(resource, now);
		return 0;
	}
	freshness_note_progress(resource->freshness);
	send_round(journal, now);
	return PENDING;
}

size_t journal_count_loaded(const struct pool *pool)
{
	const struct lru_item *item;
	size_t lines = 0;

	TAILQ_FOREACH (item, &pool->lru.by_use, link) {
		const struct journal *journal = (const struct journal *)item;

		if (freshness_is_fetching(journal->resource.freshness) && !journal->complete)
			lines += journal->lines;
	}
	return lines;
}
