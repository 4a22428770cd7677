#include "records/run_table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "records/journal_pool.h"

#define HEADER                                                                                     \
	"sandboxID\ttemplate\ttemplateID\tbuildID\tstart\tend\toutcome\treason\trunSeconds\t"      \
	"cpuCount\tmemoryMB\tmetadata"

#define MICROS_IN_A_SECOND 1e6

static bool tells_an_alias(const struct sandbox *sandbox)
{
	return sandbox->template_id[0] != '\0' &&
	       strcmp(sandbox->template, sandbox->template_id) != 0;
}

/* A template can have several aliases, and each sandbox tells any one. The first in the alphabet is
 * taken, so that the name seldom changes from one reading to the next. */
static void note_alias(struct run_table *table, struct sandbox *sandbox)
{
	struct buffer template_id = { 0 };

	text_add_line(&template_id, sandbox->template_id);

	const struct sandbox *other = string_map_get(&table->aliases, template_id.data);

	if (!other || strcmp(sandbox->template, other->template) < 0)
		string_map_put(&table->aliases, template_id.data, sandbox);
	buffer_free(&template_id);
}

void run_table_init(struct run_table *table, const struct listing *listing)
{
	*table = (struct run_table){ 0 };
	for (size_t i = 0; i < listing->count; i++)
		if (tells_an_alias(listing->sandboxes[i]))
			note_alias(table, listing->sandboxes[i]);
}

void run_table_destroy(struct run_table *table)
{
	sorted_lines_free(&table->lines);
	string_map_free(&table->aliases, NULL);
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

static void print_template(struct buffer *line, const struct run_table *table,
			   const struct run *run)
{
	char *template_id = cells_copy(&run->cells, COLUMN_TEMPLATE_ID);
	const struct sandbox *with_alias = string_map_get(&table->aliases, template_id);

	free(template_id);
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

static bool is_too_large(const struct run_table *table)
{
	return table->lines.text.size > JOURNAL_MOST_BYTES;
}

void run_table_add(struct run_table *table, const struct run *run)
{
	if (is_too_large(table))
		return;

	struct buffer *line = sorted_lines_add(&table->lines, rank_of(run));

	cells_print(line, &run->cells, COLUMN_SANDBOX_ID);
	print_template(line, table, run);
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

bool run_table_print(struct run_table *table, struct buffer *out, struct fault *fault)
{
	if (is_too_large(table))
		return fail(fault, EFBIG,
			    "runs.tsv has over 256 MiB; mount with a shorter since, such as "
			    "since=1d");
	buffer_add_string(out, HEADER);
	sorted_lines_print(&table->lines, out);
	buffer_add_char(out, '\n');
	return true;
}
