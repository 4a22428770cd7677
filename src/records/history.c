#include "records/history.h"

#include <errno.h>
#include <stdlib.h>

#include "api/reply.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/timestamp.h"
#include "records/event.h"

#define PAGE 100
/* The pages of a round still join if this many events come between two of them. */
#define OVERLAP 10
#define STEP (PAGE - OVERLAP)
/* A pass fails after this many rounds that bring it no closer to an event that it lacks. */
#define MOST_STALLS 10
/* The service stores an event a second or so after it happens, so a new event can lie among those
 * that we know. Looking for these in each pass would cost a busy team many pages. So a pass looks
 * only once in this many microseconds, for the events that are at most that late. */
#define LATENESS (10 * SECOND / MICROSECOND)

struct event {
	uint64_t sandbox; /* the hash of its ID */
	int64_t time;
	unsigned first_pass, last_pass; /* the numbers of the passes that have seen it */
	uint32_t line, length;		/* where its line is in the pass's .text */
	bool shown;
};

/* A pass goes from the newest event back. */
struct pass {
	int64_t began, oldest; /* .oldest is the time of the last event that it has seen */
	int64_t reached;       /* the time of the last event in the last page that joined */
	size_t offset, width;  /* the next round's first offset, and its number of pages */
	unsigned rounds, stalls;
	bool had_gap, done;
	struct buffer text; /* the lines to append at its end */
	VECTOR(struct event *) waiting;
};

struct history {
	struct journal *journal;
	struct map events;   /* by the hash of their IDs */
	struct map admitted; /* the hashes of the sandboxes that are known to pass the filters */
	size_t template_ids; /* how many the filter knew when the last pass began */
	int64_t searched;    /* when the last pass began that looked for late events */
	unsigned passes;
	struct pass pass;
};

static void end_pass(struct history *history)
{
	buffer_free(&history->pass.text);
	free(history->pass.waiting.items);
	history->pass = (struct pass){ 0 };
}

static void begin_pass(struct journal *journal, int64_t now)
{
	struct history *history = journal->state;
	const struct fleet *fleet = journal->resource.pool->owner;
	size_t template_ids = store_templates_known(&fleet->store);

	history->journal = journal;
	/* The filter has hidden the earlier events of a template that it has only now learnt of. */
	journal->reads_all |= history->template_ids != template_ids;
	history->template_ids = template_ids;
	history->passes++;
	history->pass = (struct pass){ now, INT64_MAX, INT64_MAX, .width = 1 };
}

/* The second round of a first pass also asks whether there is an event past the limit. */
static bool probes_limit(const struct history *history)
{
	return !history->journal->complete && history->pass.rounds == 1;
}

static size_t plan_round(const struct journal *journal, char *queries[JOURNAL_WIDEST_ROUND])
{
	const struct history *history = journal->state;
	const struct pass *pass = &history->pass;
	size_t count = pass->width + probes_limit(history);

	for (size_t i = 0; i < count; i++)
		queries[i] =
			xformat("limit=%d&offset=%zu", i < pass->width ? PAGE : 1,
				i < pass->width ? pass->offset + i * STEP : JOURNAL_MOST_LINES);
	return count;
}

/* An event without an ID is known by all of its text. */
static uint64_t hash_of(const cJSON *json, const char *key)
{
	const cJSON *id = json_get(json, key);
	struct buffer text = { 0 };

	json_print_compact(&text, json_is_blank(id) ? json : id);
	uint64_t hash = hash_string(text.data);

	buffer_free(&text);
	return hash;
}

static int64_t time_of(const cJSON *json, int64_t otherwise)
{
	struct timespec time;

	return timestamp_parse(json_get_string(json, "timestamp"), &time)
		       ? timestamp_to_micros(time)
		       : otherwise;
}

/* Keeps the line of an event that is not shown yet, unless the filters are sure to hide it. If one
 * event of a sandbox passes the filters, its undecided events are shown too. */
static void judge(struct history *history, struct event *event, const cJSON *json)
{
	struct journal *journal = history->journal;
	struct pass *pass = &history->pass;
	enum verdict verdict = event_judge(journal->resource.pool->owner, json);

	if (verdict == EVENT_HIDDEN)
		return;
	if (verdict == EVENT_ADMITTED) {
		journal->newest = MAX(journal->newest, event->time);
		if (!map_find(&history->admitted, event->sandbox, NULL, NULL))
			map_add(&history->admitted, event->sandbox, event);
	}
	if (event->time < journal->begins)
		return;
	event->line = (uint32_t)pass->text.size;
	event_print(&pass->text, json);
	event->length = (uint32_t)pass->text.size - event->line;
	VECTOR_PUSH(&pass->waiting, event);
}

/* Notes that this pass has seen an event, and returns its record. @event is NULL for a new one. */
static struct event *note_seen(struct history *history, struct event *event, uint64_t hash,
			       const cJSON *json, int64_t time)
{
	if (!event) {
		event = xmalloc(sizeof(*event));
		*event = (struct event){ hash_of(json, "sandboxId"), time,
					 .first_pass = history->passes };
		map_add(&history->events, hash, event);
		history->journal->lines += time >= history->journal->begins;
	}
	if (event->last_pass != history->passes) {
		event->last_pass = history->passes;
		history->pass.oldest = time;
		history->pass.stalls = 0;
		if (!event->shown && cJSON_IsObject(json))
			judge(history, event, json);
	}
	return event;
}

/* Whether a pass that has reached @event has seen all the events that earlier passes lacked. */
static bool has_caught_up(const struct history *history, const struct event *event)
{
	return !history->journal->reads_all && event->first_pass < history->passes &&
	       (history->pass.began - history->searched < LATENESS ||
		event->time <= history->searched - LATENESS);
}

/* Takes the events of @page, beginning with the first that this pass has seen before. Returns false
 * if there may be a gap before the page. Otherwise *@end is the time of its last event. */
static bool join(struct history *history, const cJSON *page, int64_t *end)
{
	struct pass *pass = &history->pass;
	bool joined = !pass->rounds;
	struct event *event = NULL;
	int64_t time = page->child ? MIN(pass->began, pass->oldest) : INT64_MIN;

	for (const cJSON *json = page->child; json; json = json->next) {
		uint64_t hash = hash_of(json, "id");

		time = time_of(json, time);
		event = map_find(&history->events, hash, NULL, NULL);
		joined = joined || (event && event->last_pass == history->passes);
		if (joined)
			event = note_seen(history, event, hash, json, time);
	}
	/* A page of events that came during the pass leaves no gap. They are the next pass's. */
	if (!joined && time <= pass->oldest)
		return false;
	*end = time;
	if (cJSON_GetArraySize(page) < PAGE || time < history->journal->begins)
		pass->oldest = INT64_MIN;
	pass->done =
		pass->oldest == INT64_MIN || (joined && event && has_caught_up(history, event));
	return true;
}

/* Sets up the next round, given how many pages of the last one have @joined. The server answers a
 * round's requests in any order, which leaves gaps if many events arrive meanwhile. So after a gap
 * the rounds get fewer pages, and grow again only slowly. */
static void prepare_round(struct pass *pass, size_t joined, int64_t reached)
{
	bool left_gap = joined < pass->width;
	size_t wider = pass->had_gap ? pass->width + 1 : 4 * pass->width;

	pass->stalls += reached >= pass->reached;
	pass->reached = reached;
	pass->rounds++;
	pass->had_gap |= left_gap;
	pass->width = left_gap ? MAX(joined, 1) : MIN(wider, JOURNAL_WIDEST_ROUND);
	/* If not even the first page joins, the oldest events may just have expired. */
	if (joined)
		pass->offset += joined * STEP;
	else
		pass->offset -= MIN(pass->offset, (size_t)STEP << pass->stalls);
}

static int oldest_first(const void *a, const void *b)
{
	const struct event *left = *(struct event *const *)a, *right = *(struct event *const *)b;

	if (left->time != right->time)
		return left->time < right->time ? -1 : 1;
	return (left->line < right->line) - (left->line > right->line);
}

static void finish(struct history *history)
{
	struct pass *pass = &history->pass;

	VECTOR_SORT(&pass->waiting, oldest_first);
	for (size_t i = 0; i < pass->waiting.count; i++) {
		struct event *event = pass->waiting.items[i];

		event->shown = map_find(&history->admitted, event->sandbox, NULL, NULL) != NULL;
		if (event->shown)
			buffer_add(&history->journal->resource.content->held,
				   pass->text.data + event->line, event->length);
	}
	if (history->journal->reads_all || pass->oldest <= history->searched - LATENESS)
		history->searched = pass->began;
	end_pass(history);
}

/* A server that ignores the offset answers the probe with a recent event, which proves nothing. */
static bool is_past_limit(const struct history *history, const cJSON *json)
{
	int64_t time = time_of(json, INT64_MAX);

	return time >= history->journal->begins && time < history->pass.oldest;
}

static int take_round(struct journal *journal, cJSON *const bodies[], int64_t now,
		      struct fault *fault)
{
	struct history *history = journal->state;
	struct pass *pass = &history->pass;
	int64_t reached = INT64_MAX;
	size_t joined = 0;

	(void)now;
	while (joined < pass->width && !pass->done && join(history, bodies[joined], &reached))
		joined++;
	if (probes_limit(history) && is_past_limit(history, bodies[pass->width]->child))
		journal->lines = JOURNAL_MOST_LINES + 1;
	int answer = pass->done ? 0 : PENDING;

	if (pass->done)
		finish(history);
	else
		prepare_round(pass, joined, reached);
	journal->waiting = pass->text.size;
	/* The allocator and the two maps take about as much again as the events. */
	journal->resource.memory =
		pass->text.size + history->events.count * 2 * sizeof(struct event);
	if (pass->stalls < MOST_STALLS)
		return answer;
	pass->stalls = 0;
	fault_set(fault, EIO,
		  "the API's pages of events do not join up, so some may be missing; try again, "
		  "and check the service's status if it lasts");
	return EIO;
}

static void release(void *state)
{
	struct history *history = state;
	struct event *event;

	end_pass(history);
	MAP_FOREACH (event, &history->events)
		free(event);
	map_free(&history->events);
	map_free(&history->admitted);
}

static const struct journal_format format = {
	sizeof(struct history), EVENT_HEADER, begin_pass, plan_round, take_round, release,
};

/* The team's events and one sandbox's are two routes, each with its own rate limit. Their redaction
 * is that only the columns of event_print() are kept. */
#define EVENTS_ROUTE                                                                               \
	(&(const struct route){ "events", redact_nothing, cJSON_IsArray, "an array of events",     \
				.says_empty = "events not found",                                  \
				.says_absent = "events are not available", .costly = true })

const struct journal_type sandbox_history = {
	JOURNAL_RESOURCE(EVENTS_ROUTE), &format, "/events/sandboxes/", "", PAGE,
};

const struct journal_type team_history = {
	JOURNAL_RESOURCE(EVENTS_ROUTE), &format, "/events/sandboxes", "", PAGE,
};
