#include "records/journal.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/timestamp.h"

/* A journal of N pages is read again from its beginning after N times this interval. So any late
 * entry is found, and the rate of requests does not depend on the journal's length. */
#define REREADING_INTERVAL (60 * SECOND)
/* A journal that nobody has asked for yet, as when a glob is read ahead, stops at this length. */
#define MOST_PAGES_ON_A_GUESS 10
/* If reading a whole journal takes this long, another pass follows for what came meanwhile. */
#define LONG_PASS (5 * SECOND)
/* A journal that is too long stays refused for this many times as long as it took to find out. */
#define REFUSAL_FACTOR 10

bool is_journal_type(const struct resource_type *type)
{
	return type->ask == journal_ask;
}

const struct journal_type *journal_type_of(const struct journal *journal)
{
	assert(is_journal_type(journal->resource.type));
	return (const struct journal_type *)journal->resource.type;
}

static const struct journal_format *format_of(const struct journal *journal)
{
	return journal_type_of(journal)->format;
}

static int64_t service_time(const struct journal *journal, nanos now)
{
	return timestamp_to_micros(e2b_time(journal->resource.pool->cache->api, now));
}

static void log_decision(const struct journal *journal, const char *decision)
{
	const struct journal_type *type = journal_type_of(journal);

	log_debug("%s%s%s %s", type->prefix, journal->resource.item.key, type->suffix, decision);
}

static void drop_round(struct journal *journal)
{
	for (size_t i = 0; i < JOURNAL_WIDEST_ROUND; i++) {
		cJSON_Delete(journal->round[i]);
		journal->round[i] = NULL;
	}
	journal->resource.memory = journal->state_memory;
}

void journal_release(struct resource *resource)
{
	struct journal *journal = (struct journal *)resource;

	drop_round(journal);
	if (journal->state)
		format_of(journal)->release(journal->state);
	free(journal->state);
}

static size_t memory_of_json(const cJSON *json)
{
	size_t bytes = sizeof(*json);

	if (json->string)
		bytes += strlen(json->string) + 1;
	if (json->valuestring)
		bytes += strlen(json->valuestring) + 1;
	for (const cJSON *child = json->child; child; child = child->next)
		bytes += memory_of_json(child);
	return bytes;
}

/* The replies of an unfinished round are kept for the next reader, so the pool counts them. */
void journal_stop(struct resource *resource)
{
	const struct journal *journal = (const struct journal *)resource;

	resource->memory = journal->state_memory;
	for (size_t i = 0; i < JOURNAL_WIDEST_ROUND; i++)
		if (journal->round[i])
			resource->memory += memory_of_json(journal->round[i]);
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
	const char *key = journal->resource.item.key;
	char *queries[JOURNAL_WIDEST_ROUND];
	size_t width = type->format->plan_round(journal, queries);

	journal->missing = 0;
	for (size_t i = 0; i < width; i++) {
		if (!journal->round[i]) {
			char *path =
				xformat("%s%s%s?%s", type->prefix, key, type->suffix, queries[i]);

			resource_ask(&journal->resource, path, i, now);
			journal->missing++;
		}
		free(queries[i]);
	}
	journal->pages += journal->missing;
}

static void set_up(struct journal *journal, nanos now)
{
	const struct journal_format *format = format_of(journal);
	nanos since = journal->resource.pool->cache->config->since;
	struct buffer header = { 0 };

	buffer_add_string(&header, format->header);
	journal->resource.content = content_new(&header);
	journal->state = xzalloc(format->state_size);
	if (since == FOREVER)
		journal->begins = INT64_MIN;
	else
		journal->begins = service_time(journal, now) - since / MICROSECOND;
}

static void begin_pass(struct journal *journal, nanos now)
{
	journal->pass_began = now;
	journal->reads_all = now >= journal->next_reading_of_all;
	format_of(journal)->begin_pass(journal, service_time(journal, now));
	if (journal->reads_all && journal->complete)
		log_decision(journal, "is read whole again, for the entries that it may lack");
}

void journal_ask(struct resource *resource, nanos now)
{
	struct journal *journal = (struct journal *)resource;

	if (!resource->content)
		set_up(journal, now);
	if (journal->pages == 0)
		begin_pass(journal, now);
	else
		log_decision(journal, "goes on from the pages that were kept");
	send_round(journal, now);
}

/* Whether entries have piled up since the pass began, because it was broken off or took long. The
 * pass that follows such a one is neither, so a reader's wait has an end. */
static bool pass_is_outdated(const struct journal *journal, nanos now)
{
	bool was_broken_off = journal->pass_began < freshness_started(journal->resource.freshness);
	bool took_long = journal->pages > 1 && now - journal->pass_began > LONG_PASS;

	return was_broken_off || (journal->reads_all && took_long);
}

static void end_pass(struct journal *journal, nanos now)
{
	struct buffer *text = &journal->resource.content->held;

	/* The pool counts only the text, so the room to grow is given back. */
	text->capacity = text->size + 1;
	text->data = xrealloc(text->data, text->capacity);
	if (journal->reads_all)
		journal->next_reading_of_all = now + (nanos)journal->pages * REREADING_INTERVAL;
	if (pass_is_outdated(journal, now)) {
		log_decision(journal, "needs another pass, for what came during the last");
		resource_invalidate(&journal->resource, now);
	}
	journal->pages = 0;
	journal->complete = true;
}

static bool is_too_long(const struct journal *journal, nanos now)
{
	size_t bytes = journal->resource.content->held.size + journal->waiting;

	return journal->lines > JOURNAL_MOST_LINES || bytes > JOURNAL_MOST_BYTES ||
	       now < journal->refused_until;
}

static int refuse(struct journal *journal, struct fault *fault, nanos now)
{
	/* The service may have dropped its oldest entries by now, so a new reading may well fit. */
	if (journal->complete) {
		log_decision(journal, "has grown past its limit, and is read anew");
		reset(journal, now);
		return 0;
	}

	nanos took = now - freshness_started(journal->resource.freshness);
	nanos until = journal->refused_until;

	if (now >= until)
		until = now + REFUSAL_FACTOR * took;
	reset(journal, now);
	journal->refused_until = until;
	fault_set(fault, EFBIG,
		  "a log or a history has over 1,000,000 lines or 256 MiB; mount with a shorter "
		  "since, such as since=1d");
	return EFBIG;
}

/* Returns 0 if the fetch is over, PENDING if the pass needs another round, or an errno. */
static int take_round(struct journal *journal, struct fault *fault, nanos now)
{
	struct resource *resource = &journal->resource;
	size_t size_before = resource->content->held.size;
	int answer = format_of(journal)->take_round(journal, journal->round,
						    service_time(journal, now), fault);

	drop_round(journal);
	if (resource->content->held.size > size_before)
		resource->content->modified = timestamp_now();
	if (is_too_long(journal, now))
		return refuse(journal, fault, now);
	resource_weigh(resource);
	if (!journal_pool_make_room(resource->pool, fault, now)) {
		reset(journal, now);
		return fault->code;
	}
	if (answer == 0)
		end_pass(journal, now);
	return answer;
}

static int go_on(struct journal *journal, nanos now)
{
	struct resource *resource = &journal->resource;

	if (resource_is_guess(resource) && journal->pages >= MOST_PAGES_ON_A_GUESS) {
		log_decision(journal, "is too long to be read to its end on a guess");
		resource_invalidate(resource, now);
		return 0;
	}
	send_round(journal, now);
	return PENDING;
}

int journal_take(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct journal *journal = (struct journal *)resource;

	if (reply->fault.code) {
		drop_round(journal);
		return reply->fault.code;
	}
	assert(journal->missing > 0 && !journal->round[tag]);
	journal->round[tag] = reply->body;
	reply->body = NULL;
	journal->missing--;
	if (journal->missing > 0)
		return PENDING;

	int answer = take_round(journal, &reply->fault, now);

	return answer == PENDING ? go_on(journal, now) : answer;
}

static bool is_in_first_pass(const struct resource *resource)
{
	return is_journal_type(resource->type) && freshness_is_fetching(resource->freshness) &&
	       !((const struct journal *)resource)->complete;
}

size_t journal_count_loaded(const struct pool *pool)
{
	const struct lru_item *item;
	size_t lines = 0;

	TAILQ_FOREACH (item, &pool->lru.by_use, link)
		if (is_in_first_pass((const struct resource *)item))
			lines += ((const struct journal *)item)->lines;
	return lines;
}
