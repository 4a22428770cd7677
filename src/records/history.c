#include "records/history.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/reply.h"
#include "base/log.h"

#define PAGE 100
/* The pages of a round still join if this many new events come between two of them. */
#define OVERLAP 10
#define STEP (PAGE - OVERLAP)
/* A pass fails after this many rounds that bring it no closer to an event that it lacks. */
#define MOST_STALLS 10
/* The service stores an event a second or so after it happens, so a new event can lie among those
 * that we know. Looking for these in each pass would cost a busy team many pages. So a pass looks
 * only once in this many microseconds, for the events that are at most that late. */
#define LATENESS (10 * SECOND / MICROSECOND)
/* An estimate of what an item takes beyond its own size, in the allocator and in two maps. */
#define ITEM_OVERHEAD 56

/* An event that some pass has seen, whether or not the filters let it be shown. */
struct known_event {
	struct event event;
	unsigned first_pass, last_pass; /* the numbers of the passes that have seen it */
};

/* A pass goes from the newest event back. */
struct pass {
	int64_t began;
	int64_t oldest;	 /* the time of the last event seen; INT64_MIN once none is older */
	int64_t reached; /* the time of the last event in the last page that joined */
	size_t offset;	 /* of the first page of the next round */
	size_t width;	 /* how many pages the next round has */
	unsigned rounds, stalls;
	bool had_gap, done;
	/* The file is oldest first, so the new events wait here until the pass is done. Meanwhile,
	 * their .line is an offset in .text. */
	VECTOR(struct event *) waiting;
	struct buffer text;
};

struct history {
	struct journal *journal;
	struct map known;	  /* by event_identify() */
	struct map admitted;	  /* by .sandbox: those that are known to pass the filters */
	struct string_map builds; /* see event_read() */
	size_t builds_memory;
	size_t templates_known; /* store_templates_known() when the last pass began */
	int64_t searched;	/* when the last pass began that looked for late events */
	unsigned passes;
	struct pass pass;
};

static const struct fleet *fleet_behind(const struct history *history)
{
	return history->journal->resource.pool->owner;
}

static void free_pass(struct pass *pass)
{
	buffer_free(&pass->text);
	free(pass->waiting.items);
	*pass = (struct pass){ 0 };
}

static void begin_pass(struct journal *journal, int64_t now)
{
	struct history *history = journal->state;

	history->journal = journal;

	size_t templates_known = store_templates_known(&fleet_behind(history)->store);

	/* The filter has hidden the earlier events of a template that it has only now learnt of. */
	if (history->templates_known != templates_known)
		journal->reads_all = true;
	history->templates_known = templates_known;
	history->passes++;
	history->pass = (struct pass){
		.began = now,
		.oldest = INT64_MAX,
		.reached = INT64_MAX,
		.width = 1,
	};
}

/* The second round of a first pass also asks whether there is an event past the limit. So a history
 * that is too long is refused after a few requests, and not after ten thousand. */
static bool probes_limit(const struct history *history)
{
	return !history->journal->complete && history->pass.rounds == 1;
}

static size_t plan_round(const struct journal *journal, char *queries[JOURNAL_WIDEST_ROUND])
{
	const struct history *history = journal->state;
	const struct pass *pass = &history->pass;
	size_t count = 0;

	for (; count < pass->width; count++)
		queries[count] = xformat("limit=%d&offset=%zu", PAGE, pass->offset + count * STEP);
	if (probes_limit(history))
		queries[count++] = xformat("limit=1&offset=%d", JOURNAL_MOST_LINES);
	return count;
}

static struct known_event *add_known(struct history *history, uint64_t identity, const cJSON *json,
				     int64_t time)
{
	struct known_event *known = xmalloc(sizeof(*known));
	size_t builds_before = string_map_count(&history->builds);

	*known = (struct known_event){
		.event = event_read(json, time, &history->builds),
		.first_pass = history->passes,
	};
	map_add(&history->known, identity, known);
	if (string_map_count(&history->builds) > builds_before)
		history->builds_memory += strlen(known->event.build) + ITEM_OVERHEAD;
	if (time >= history->journal->begins)
		history->journal->lines++;
	return known;
}

static bool is_admitted(const struct history *history, const struct event *event)
{
	return map_find(&history->admitted, event->sandbox, NULL, NULL) != NULL;
}

/* Makes the line of @event wait for the end of the pass, unless the filters are sure to hide it. If
 * one event of a sandbox passes the filters, its undecided events are shown too. */
static void offer_line(struct history *history, struct event *event, const cJSON *json)
{
	struct journal *journal = history->journal;
	struct pass *pass = &history->pass;
	enum verdict verdict = event_judge(fleet_behind(history), json);

	if (verdict == VERDICT_HIDDEN)
		return;
	if (verdict == VERDICT_ADMITTED) {
		journal->newest = MAX(journal->newest, event->time);
		if (!is_admitted(history, event))
			map_add(&history->admitted, event->sandbox, event);
	}
	if (event->time < journal->begins)
		return;
	event->line = (uint32_t)pass->text.size;
	event_print(&pass->text, json);
	VECTOR_PUSH(&pass->waiting, event);
}

static bool was_seen_in_this_pass(const struct history *history, const struct known_event *known)
{
	return known && known->last_pass == history->passes;
}

static void note_seen(struct history *history, struct known_event *known, const cJSON *json,
		      int64_t time)
{
	if (was_seen_in_this_pass(history, known))
		return;
	known->last_pass = history->passes;
	history->pass.oldest = time;
	history->pass.stalls = 0;
	if (!known->event.shown && cJSON_IsObject(json))
		offer_line(history, &known->event, json);
}

/* Whether a pass that is back at @known has seen all the events that earlier passes lacked. */
static bool has_caught_up(const struct history *history, const struct known_event *known)
{
	bool is_new = known->first_pass == history->passes;
	bool looks_for_late_events = history->pass.began - history->searched >= LATENESS;

	if (history->journal->reads_all || is_new)
		return false;
	if (!looks_for_late_events)
		return true;
	return known->event.time <= history->searched - LATENESS;
}

/* How a page has ended. */
struct page_end {
	int64_t time;		  /* of its last event; INT64_MIN if it is empty */
	struct known_event *last; /* the last event that was taken, or NULL if none was */
};

/* Takes the events of @page, beginning with the first that this pass has seen before. Of the pass's
 * first page it takes all. */
static struct page_end take_events(struct history *history, const cJSON *page)
{
	const struct pass *pass = &history->pass;
	bool has_joined = pass->rounds == 0;
	struct page_end end = { .time = MIN(pass->began, pass->oldest) };

	if (!page->child)
		end.time = INT64_MIN;
	for (const cJSON *json = page->child; json; json = json->next) {
		uint64_t identity = event_identify(json);
		struct known_event *known = map_find(&history->known, identity, NULL, NULL);

		end.time = event_time(json, end.time);
		if (was_seen_in_this_pass(history, known))
			has_joined = true;
		if (!has_joined)
			continue;
		if (!known)
			known = add_known(history, identity, json, end.time);
		note_seen(history, known, json, end.time);
		end.last = known;
	}
	return end;
}

/* Takes @page, and sets *@reached to the time of its last event. Returns false if events may have
 * been skipped before it. */
static bool join(struct history *history, const cJSON *page, int64_t *reached)
{
	struct pass *pass = &history->pass;
	struct page_end end = take_events(history, page);
	/* Such a page leaves no gap, though nothing of it is taken. It is the next pass's. */
	bool came_during_pass = end.time > pass->oldest;
	bool has_joined = end.last || pass->rounds == 0;

	if (!has_joined && !came_during_pass)
		return false;
	*reached = end.time;

	bool is_last_page = cJSON_GetArraySize(page) < PAGE || end.time < history->journal->begins;

	if (is_last_page) {
		pass->oldest = INT64_MIN;
		pass->done = true;
	} else if (end.last) {
		pass->done = has_caught_up(history, end.last);
	}
	return true;
}

/* The server answers a round's requests in any order, which leaves gaps if many events arrive
 * meanwhile. So after a gap the rounds get fewer pages, and grow again only slowly. */
static size_t next_width(const struct pass *pass, size_t joined)
{
	if (joined < pass->width)
		return MAX(joined, 1);
	if (pass->had_gap)
		return MIN(pass->width + 1, JOURNAL_WIDEST_ROUND);
	return MIN(pass->width * 4, JOURNAL_WIDEST_ROUND);
}

/* Sets up the next round, given how many pages of the last one have @joined. */
static void prepare_round(struct pass *pass, size_t joined, int64_t reached)
{
	if (reached >= pass->reached)
		pass->stalls++;
	pass->reached = reached;
	pass->rounds++;
	if (joined < pass->width) {
		log_debug("history: a page at offset %zu does not join, and is asked for again",
			  pass->offset + joined * STEP);
		pass->had_gap = true;
	}
	pass->width = next_width(pass, joined);
	/* If not even the first page joins, the oldest events may just have expired. */
	if (joined > 0)
		pass->offset += joined * STEP;
	else
		pass->offset -= MIN(pass->offset, (size_t)STEP << pass->stalls);
}

/* Events of the same time are put in the reverse of the order in which the pass saw them. */
static int oldest_first(const void *a, const void *b)
{
	const struct event *left = *(struct event *const *)a;
	const struct event *right = *(struct event *const *)b;

	if (left->time != right->time)
		return COMPARE(left->time, right->time);
	return COMPARE(right->line, left->line);
}

static void show(struct history *history, struct event *event)
{
	struct buffer *file = &history->journal->resource.content->held;
	const char *line = history->pass.text.data + event->line;

	event->shown = true;
	event->line = (uint32_t)file->size;
	buffer_add(file, line, strcspn(line, "\n") + 1);
}

static void finish_pass(struct history *history)
{
	struct pass *pass = &history->pass;

	VECTOR_SORT(&pass->waiting, oldest_first);
	for (size_t i = 0; i < pass->waiting.count; i++)
		if (is_admitted(history, pass->waiting.items[i]))
			show(history, pass->waiting.items[i]);
	if (history->journal->reads_all || pass->oldest <= history->searched - LATENESS)
		history->searched = pass->began;
	free_pass(pass);
}

/* A server that ignores the offset answers the probe with a recent event, which proves nothing. */
static bool is_past_limit(const struct history *history, const cJSON *probe)
{
	int64_t time = event_time(probe->child, INT64_MAX);

	return time >= history->journal->begins && time < history->pass.oldest;
}

static void count_memory(struct history *history)
{
	struct journal *journal = history->journal;
	const struct pass *pass = &history->pass;
	size_t events = history->known.count * (sizeof(struct known_event) + ITEM_OVERHEAD);
	size_t waiting = pass->text.size + pass->waiting.count * sizeof(*pass->waiting.items);

	journal->waiting = pass->text.size;
	journal->state_memory = events + waiting + history->builds_memory;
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
	if (probes_limit(history) && is_past_limit(history, bodies[pass->width]))
		journal->lines = JOURNAL_MOST_LINES + 1;
	if (pass->done) {
		finish_pass(history);
		count_memory(history);
		return 0;
	}
	prepare_round(pass, joined, reached);
	count_memory(history);
	if (pass->stalls < MOST_STALLS)
		return PENDING;
	pass->stalls = 0;
	fault_set(fault, EIO,
		  "the API's pages of events do not join up, so some may be missing; try again, "
		  "and check the service's status if it lasts");
	return EIO;
}

static void release(void *state)
{
	struct history *history = state;
	struct known_event *known;

	free_pass(&history->pass);
	MAP_FOREACH (known, &history->known)
		free(known);
	map_free(&history->known);
	map_free(&history->admitted);
	string_map_free(&history->builds, NULL);
}

const struct event *history_next_event(const struct journal *journal, size_t *cursor)
{
	const struct history *history = journal->state;

	for (;;) {
		const struct known_event *known = map_next(&history->known, cursor);

		if (!known)
			return NULL;
		if (known->event.shown)
			return &known->event;
	}
}

static const struct journal_format format = {
	.state_size = sizeof(struct history),
	.header = EVENT_HEADER,
	.begin_pass = begin_pass,
	.plan_round = plan_round,
	.take_round = take_round,
	.release = release,
};

/* One sandbox's events and the team's are two routes, each with a rate limit of its own. Neither
 * needs a redaction, as only what event.h names is kept of a reply. */
#define EVENTS_ROUTE                                                                               \
	{                                                                                          \
		.name = "events", .redact = redact_nothing, .is_right = cJSON_IsArray,             \
		.expected = "an array of events", .says_empty = "events not found",                \
		.says_absent = "events are not available", .costly = true,                         \
	}

static const struct route sandbox_route = EVENTS_ROUTE;
static const struct route team_route = EVENTS_ROUTE;

const struct journal_type sandbox_history = {
	.resource = JOURNAL_RESOURCE(&sandbox_route),
	.format = &format,
	.prefix = "/events/sandboxes/",
	.suffix = "",
	.page_size = PAGE,
};

const struct journal_type team_history = {
	.resource = JOURNAL_RESOURCE(&team_route),
	.format = &format,
	.prefix = "/events/sandboxes",
	.suffix = "",
	.page_size = PAGE,
};
