#include "records/runs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "records/cells.h"
#include "records/sorted_lines.h"

#define HEADER                                                                                     \
	"sandboxID\ttemplate\ttemplateID\tbuildID\tstart\tend\toutcome\treason\trunSeconds\t"      \
	"cpuCount\tmemoryMB\tmetadata"

#define MICROS_IN_A_SECOND 1e6

/* The events of one sandbox, oldest first. */
struct life {
	const struct event *const *events;
	size_t count;
};

struct run {
	struct cells cells; /* of the event that ends it, if there is one */
	const char *outcome;
	const char *build;  /* may be NULL */
	int64_t start, end; /* either may be UNKNOWN_TIME */
};

struct printer {
	const struct store *store;
	const char *history;		     /* its text */
	VECTOR(const struct event *) events; /* by sandbox, and then oldest first */
	struct string_map aliases;	     /* by the cell of the templateID */
	struct buffer row_text;		     /* holds the cells of the last row that was read */
	struct buffer scratch;
	struct sorted_lines table;
};

static struct cells cells_of_event(const struct printer *printer, const struct event *event)
{
	return cells_of_line(printer->history + event->line);
}

/* Lends @cell as a string until the next call. */
static const char *string_of(struct printer *printer, struct span cell)
{
	buffer_cut(&printer->scratch, 0);
	buffer_add(&printer->scratch, cell.data, cell.size);
	return printer->scratch.data;
}

/* Returns the lasting cells as far as any event in @life tells them. */
static struct cells cells_of_life(const struct printer *printer, struct life life)
{
	struct cells cells = { 0 };

	for (size_t i = 0; i < life.count; i++) {
		struct cells told = cells_of_event(printer, life.events[i]);

		cells_fill_gaps(&cells, &told);
	}
	return cells;
}

static void fill_gaps_from_listing(struct printer *printer, struct cells *cells)
{
	const char *id = string_of(printer, cells->at[COLUMN_SANDBOX_ID]);
	const struct sandbox *sandbox = listing_find(printer->store->kept, id);

	if (!sandbox)
		sandbox = listing_find(printer->store->gone, id);
	if (!sandbox)
		return;

	struct cells listed = cells_of_sandbox(sandbox, &printer->row_text);

	cells_fill_gaps(cells, &listed);
}

static const char *build_of(struct life life)
{
	for (size_t i = 0; i < life.count; i++)
		if (life.events[i]->build)
			return life.events[i]->build;
	return NULL;
}

/* A template can have several aliases, and each sandbox tells any one. The first in the alphabet is
 * taken, so that the name seldom changes from one reading to the next. */
static void collect_aliases(struct printer *printer)
{
	const struct listing *listing = printer->store->shown;

	for (size_t i = 0; i < listing->count; i++) {
		struct sandbox *sandbox = listing->sandboxes[i];

		if (!sandbox->template_id[0] ||
		    strcmp(sandbox->template, sandbox->template_id) == 0)
			continue;
		buffer_cut(&printer->scratch, 0);
		text_add_line(&printer->scratch, sandbox->template_id);

		const struct sandbox *other =
			string_map_get(&printer->aliases, printer->scratch.data);

		if (!other || strcmp(sandbox->template, other->template) < 0)
			string_map_put(&printer->aliases, printer->scratch.data, sandbox);
	}
}

static void print_next_cell(struct buffer *line, const struct run *run, enum event_column column)
{
	buffer_add_char(line, '\t');
	cells_print(line, &run->cells, column);
}

static void print_next_text(struct buffer *line, const char *text)
{
	buffer_add_char(line, '\t');
	buffer_add_string(line, text ? text : "-");
}

static void print_template(struct buffer *line, struct printer *printer, const struct run *run)
{
	const char *template_id = string_of(printer, run->cells.at[COLUMN_TEMPLATE_ID]);
	const struct sandbox *with_alias = string_map_get(&printer->aliases, template_id);

	buffer_add_char(line, '\t');
	if (with_alias)
		text_add_line(line, with_alias->template);
	else
		cells_print(line, &run->cells, COLUMN_TEMPLATE_ID);
}

static void print_start(struct buffer *line, const struct run *run)
{
	buffer_add_char(line, '\t');
	if (run->start == UNKNOWN_TIME)
		buffer_add_char(line, '-');
	else
		timestamp_print(line, timestamp_from_micros(run->start), 0);
}

/* The service's own count comes first, as that is what it bills. */
static void print_seconds(struct buffer *line, const struct run *run)
{
	bool has_own_count = run->cells.at[COLUMN_RUN_SECONDS].size > 0;
	bool has_both_ends = run->start != UNKNOWN_TIME && run->end != UNKNOWN_TIME;

	if (has_own_count || !has_both_ends) {
		print_next_cell(line, run, COLUMN_RUN_SECONDS);
		return;
	}

	int64_t micros = MAX(run->end - run->start, 0);

	buffer_format(line, "\t%.3f", (double)micros / MICROS_IN_A_SECOND);
}

/* The order goes by the start as it is shown, in whole seconds. An unknown one comes first. */
static double rank_of(const struct run *run)
{
	if (run->start == UNKNOWN_TIME)
		return (double)UNKNOWN_TIME;
	return (double)timestamp_from_micros(run->start).tv_sec;
}

static bool is_too_large(const struct printer *printer)
{
	return printer->table.text.size > JOURNAL_MOST_BYTES;
}

static void add_line(struct printer *printer, const struct run *run)
{
	if (is_too_large(printer))
		return;

	struct buffer *line = sorted_lines_add(&printer->table, rank_of(run));

	cells_print(line, &run->cells, COLUMN_SANDBOX_ID);
	print_template(line, printer, run);
	print_next_cell(line, run, COLUMN_TEMPLATE_ID);
	print_next_text(line, run->build);
	print_start(line, run);
	print_next_cell(line, run, COLUMN_TIME);
	print_next_text(line, run->outcome);
	print_next_cell(line, run, COLUMN_REASON);
	print_seconds(line, run);
	print_next_cell(line, run, COLUMN_CPU_COUNT);
	print_next_cell(line, run, COLUMN_MEMORY_MB);
	print_next_cell(line, run, COLUMN_METADATA);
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

static void add_ended_runs(struct printer *printer, struct life life)
{
	struct cells lasting = cells_of_life(printer, life);
	const char *build = build_of(life);
	const struct event *before = NULL;

	fill_gaps_from_listing(printer, &lasting);
	for (size_t i = 0; i < life.count; i++) {
		const struct event *event = life.events[i];

		if (ends_a_run(event) && !ends_the_same_run(event, before)) {
			struct run run = {
				.cells = cells_of_event(printer, event),
				.outcome = event->kind == EVENT_PAUSED ? "paused" : "killed",
				.build = build,
				.start = start_of(event, before),
				.end = time_of(event),
			};

			cells_fill_gaps(&run.cells, &lasting);
			add_line(printer, &run);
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

static void add_present_run(struct printer *printer, const struct sandbox *sandbox,
			    struct life life, int64_t now)
{
	int64_t start = present_start(sandbox, life);

	if (has_ended(life, start))
		return;

	struct cells lasting = cells_of_life(printer, life);
	struct run run = {
		.cells = cells_of_sandbox(sandbox, &printer->row_text),
		.outcome = "running",
		.build = build_of(life),
		.start = start,
		.end = now,
	};

	cells_fill_gaps(&run.cells, &lasting);
	add_line(printer, &run);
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
static struct life life_at(const struct printer *printer, size_t first)
{
	const struct event *const *events = &printer->events.items[first];
	size_t most = printer->events.count - first;
	size_t count = 1;

	while (count < most && events[count]->sandbox == events[0]->sandbox)
		count++;
	return (struct life){ .events = events, .count = count };
}

static struct life life_of(const struct printer *printer, const struct sandbox *sandbox)
{
	uint64_t hash = hash_string(sandbox->id);
	size_t low = 0;
	size_t high = printer->events.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (printer->events.items[middle]->sandbox < hash)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == printer->events.count || printer->events.items[low]->sandbox != hash)
		return (struct life){ 0 };
	return life_at(printer, low);
}

static void collect_events(struct printer *printer, const struct journal *history)
{
	size_t cursor = 0;

	for (const struct event *event = history_next_event(history, &cursor); event;
	     event = history_next_event(history, &cursor))
		VECTOR_PUSH(&printer->events, event);
	VECTOR_SORT(&printer->events, by_sandbox_and_time);
}

static void add_all_runs(struct printer *printer, int64_t now)
{
	const struct listing *listing = printer->store->shown;

	for (size_t first = 0; first < printer->events.count;) {
		struct life life = life_at(printer, first);

		add_ended_runs(printer, life);
		first += life.count;
	}
	for (size_t i = 0; i < listing->count; i++) {
		const struct sandbox *sandbox = listing->sandboxes[i];

		if (sandbox->running)
			add_present_run(printer, sandbox, life_of(printer, sandbox), now);
	}
}

static bool print_table(struct buffer *out, struct printer *printer, struct fault *fault)
{
	if (is_too_large(printer))
		return fail(
			fault, EFBIG,
			"runs.tsv has over 256 MiB; mount with a shorter since, such as since=1d");
	buffer_add_string(out, HEADER);
	sorted_lines_print(&printer->table, out);
	buffer_add_char(out, '\n');
	return true;
}

bool runs_print(struct buffer *out, const struct journal *history, const struct store *store,
		int64_t now, struct fault *fault)
{
	struct printer printer = {
		.store = store,
		.history = history->resource.content->held.data,
	};

	collect_events(&printer, history);
	collect_aliases(&printer);
	add_all_runs(&printer, now);

	bool printed = print_table(out, &printer, fault);

	free(printer.events.items);
	string_map_free(&printer.aliases, NULL);
	buffer_free(&printer.row_text);
	buffer_free(&printer.scratch);
	sorted_lines_free(&printer.table);
	return printed;
}
