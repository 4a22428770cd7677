#include "records/runs.h"

#include <stdlib.h>

#include "records/run_table.h"

/* The events of one sandbox, oldest first. */
struct life {
	const struct event *const *events;
	size_t count;
};

/* What the search for the runs goes by, and what it has found. */
struct search {
	const struct store *store;
	const char *history;		     /* its text */
	VECTOR(const struct event *) events; /* by sandbox, and then oldest first */
	struct buffer row_text;		     /* holds the cells of the last row that was read */
	struct run_table table;
};

static struct cells cells_of_event(const struct search *search, const struct event *event)
{
	return cells_of_line(search->history + event->line);
}

/* Returns the lasting cells as far as any event in @life tells them. */
static struct cells cells_of_life(const struct search *search, struct life life)
{
	struct cells cells = { 0 };

	for (size_t i = 0; i < life.count; i++) {
		struct cells told = cells_of_event(search, life.events[i]);

		cells_fill_gaps(&cells, &told);
	}
	return cells;
}

static void fill_gaps_from_listing(struct search *search, struct cells *cells)
{
	char *id = cells_copy(cells, COLUMN_SANDBOX_ID);
	const struct sandbox *sandbox = listing_find(search->store->kept, id);

	if (!sandbox)
		sandbox = listing_find(search->store->gone, id);
	free(id);
	if (!sandbox)
		return;

	struct cells listed = cells_of_sandbox(sandbox, &search->row_text);

	cells_fill_gaps(cells, &listed);
}

static const char *build_of(struct life life)
{
	for (size_t i = 0; i < life.count; i++)
		if (life.events[i]->build)
			return life.events[i]->build;
	return NULL;
}

static bool begins_a_run(const struct event *event)
{
	return event->kind == EVENT_CREATED || event->kind == EVENT_RESUMED;
}

static bool ends_a_run(const struct event *event)
{
	return event->kind == EVENT_PAUSED || event->kind == EVENT_KILLED;
}

static int64_t time_of(const struct event *event)
{
	return event->has_time ? event->time : UNKNOWN_TIME;
}

/* In the next two functions, @before is the last event before @ending that began or ended a run, or
 * NULL. A run is ended twice if a server repeats an event, or reports the deletion of a sandbox
 * that was paused. */
static bool ends_the_same_run(const struct event *ending, const struct event *before)
{
	if (!before || !ends_a_run(before))
		return false;
	if (ending->run_start == UNKNOWN_TIME)
		return ending->run != 0 && ending->run == before->run;
	return ending->run_start == before->run_start || ending->run_start < time_of(before);
}

static int64_t start_of(const struct event *ending, const struct event *before)
{
	if (ending->run_start != UNKNOWN_TIME)
		return ending->run_start;
	if (before && begins_a_run(before))
		return time_of(before);
	return UNKNOWN_TIME;
}

static void add_ended_runs(struct search *search, struct life life)
{
	struct cells lasting = cells_of_life(search, life);
	const char *build = build_of(life);
	const struct event *before = NULL;

	fill_gaps_from_listing(search, &lasting);
	for (size_t i = 0; i < life.count; i++) {
		const struct event *event = life.events[i];

		if (ends_a_run(event) && !ends_the_same_run(event, before)) {
			struct run run = {
				.cells = cells_of_event(search, event),
				.outcome = event->kind == EVENT_PAUSED ? "paused" : "killed",
				.build = build,
				.start = start_of(event, before),
				.end = time_of(event),
			};

			cells_fill_gaps(&run.cells, &lasting);
			run_table_add(&search->table, &run);
		}
		if (event->kind != EVENT_OTHER)
			before = event;
	}
}

/* The listing may be older than the history, which then has the end of the run that it shows. */
static bool has_ended(struct life life, int64_t start)
{
	for (size_t i = 0; i < life.count; i++) {
		const struct event *event = life.events[i];

		if (ends_a_run(event) && (event->time > start || event->run_start >= start))
			return true;
	}
	return false;
}

/* Returns when the present run of @sandbox began. Where its row lacks that, its events may tell. */
static int64_t present_start(const struct sandbox *sandbox, struct life life)
{
	if (sandbox->started.tv_sec > 0)
		return sandbox_start_micros(sandbox);
	for (size_t i = life.count; i > 0; i--)
		if (begins_a_run(life.events[i - 1]))
			return time_of(life.events[i - 1]);
	return UNKNOWN_TIME;
}

static void add_present_run(struct search *search, const struct sandbox *sandbox, struct life life,
			    int64_t now)
{
	int64_t start = present_start(sandbox, life);

	if (has_ended(life, start))
		return;

	struct cells lasting = cells_of_life(search, life);
	struct run run = {
		.cells = cells_of_sandbox(sandbox, &search->row_text),
		.outcome = "running",
		.build = build_of(life),
		.start = start,
		.end = now,
	};

	cells_fill_gaps(&run.cells, &lasting);
	run_table_add(&search->table, &run);
}

/* A late event lies after newer ones in the history, so the time decides before the line does. */
static int by_sandbox_and_time(const void *a, const void *b)
{
	const struct event *left = *(const struct event *const *)a;
	const struct event *right = *(const struct event *const *)b;

	if (left->sandbox != right->sandbox)
		return COMPARE(left->sandbox, right->sandbox);
	if (left->time != right->time)
		return COMPARE(left->time, right->time);
	return COMPARE(left->line, right->line);
}

/* Lends the events of one sandbox from the index @first on. */
static struct life life_at(const struct search *search, size_t first)
{
	const struct event *const *events = &search->events.items[first];
	size_t most = search->events.count - first;
	size_t count = 1;

	while (count < most && events[count]->sandbox == events[0]->sandbox)
		count++;
	return (struct life){ .events = events, .count = count };
}

static struct life life_of(const struct search *search, const struct sandbox *sandbox)
{
	uint64_t hash = hash_string(sandbox->id);
	size_t low = 0;
	size_t high = search->events.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (search->events.items[middle]->sandbox < hash)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == search->events.count || search->events.items[low]->sandbox != hash)
		return (struct life){ 0 };
	return life_at(search, low);
}

static void collect_events(struct search *search, const struct journal *history)
{
	size_t cursor = 0;

	for (const struct event *event = history_next_event(history, &cursor); event;
	     event = history_next_event(history, &cursor))
		VECTOR_PUSH(&search->events, event);
	VECTOR_SORT(&search->events, by_sandbox_and_time);
}

static void add_all_runs(struct search *search, int64_t now)
{
	const struct listing *listing = search->store->shown;

	for (size_t first = 0; first < search->events.count;) {
		struct life life = life_at(search, first);

		add_ended_runs(search, life);
		first += life.count;
	}
	for (size_t i = 0; i < listing->count; i++) {
		const struct sandbox *sandbox = listing->sandboxes[i];

		if (sandbox->running)
			add_present_run(search, sandbox, life_of(search, sandbox), now);
	}
}

bool runs_print(struct buffer *out, const struct journal *history, const struct store *store,
		int64_t now, struct fault *fault)
{
	struct search search = {
		.store = store,
		.history = history->resource.content->held.data,
	};

	collect_events(&search, history);
	run_table_init(&search.table, store->shown);
	add_all_runs(&search, now);

	bool printed = run_table_print(&search.table, out, fault);

	free(search.events.items);
	buffer_free(&search.row_text);
	run_table_destroy(&search.table);
	return printed;
}
