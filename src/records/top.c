#include "records/top.h"

#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/json_print.h"
#include "fleet/fleet.h"
#include "records/metrics.h"
#include "records/sorted_lines.h"

/* A reader asks for only as many samples at a time as can be in flight. So if it leaves, no long
 * queue of requests stays behind. */
#define MOST_AWAITED ((size_t)METRICS_BATCHES_IN_FLIGHT * METRICS_LARGEST_BATCH)

static const char *const sandbox_columns[] = { "sandboxID", "template", NULL };
static const char *const sample_columns[] = {
	"cpuUsedPct", "cpuCount", "memUsed", "memTotal", "diskUsed", "diskTotal", NULL,
};

/* One reader's table while its samples arrive. The reader keeps the listing that it began with, as
 * it would otherwise wait for ever in a fleet that gains sandboxes faster than they are sampled. */
struct progress {
	struct listing *listing;
	size_t next; /* the sandboxes before this index are done */
	struct sorted_lines table;
};

static void progress_free(void *work)
{
	struct progress *progress = work;

	listing_unref(progress->listing);
	sorted_lines_free(&progress->table);
	free(progress);
}

static double rank_of(const cJSON *sample)
{
	const cJSON *load = json_get(sample, "cpuUsedPct");

	if (!cJSON_IsRaw(load))
		return INFINITY;
	return -strtod(load->valuestring, NULL);
}

static void add_line(struct sorted_lines *table, const struct sandbox *sandbox,
		     const struct resource *latest)
{
	cJSON *row = sandbox_parse_row(sandbox);
	cJSON *sample = metrics_parse_latest(latest, sandbox);
	struct buffer *line = sorted_lines_add(table, rank_of(sample));

	json_print_cells(line, sandbox_columns, row);
	buffer_add_char(line, '\t');
	json_print_cells(line, sample_columns, sample);
	buffer_add_char(line, '\t');
	metrics_print_time(line, sample);
	buffer_add_char(line, '\t');
	json_print_compact(line, sandbox_metadata_in(row));
	cJSON_Delete(sample);
	cJSON_Delete(row);
}

/* Adds the lines up to the first sample that has yet to come, and asks for those that follow it. */
static int advance(struct progress *progress, struct pool *samples, struct demand *demand)
{
	const struct listing *listing = progress->listing;
	size_t awaited = 0;

	for (size_t i = progress->next; i < listing->count && awaited < MOST_AWAITED; i++) {
		const struct sandbox *sandbox = listing->sandboxes[i];
		struct resource *latest;

		if (!sandbox->running)
			continue;

		int answer =
			resource_get(samples, &latest_sample_type, sandbox->id, demand, &latest);

		if (answer > 0)
			return answer;
		if (answer == PENDING || awaited > 0) {
			awaited++;
			continue;
		}
		add_line(&progress->table, sandbox, latest);
		progress->next = i + 1;
	}
	return awaited > 0 ? PENDING : 0;
}

static int begin(struct fleet *fleet, struct demand *demand)
{
	demand->running_only = true;

	int answer = fleet_demand(fleet, demand);

	if (answer)
		return answer;

	struct progress *progress = xzalloc(sizeof(*progress));

	progress->listing = listing_ref(fleet->store.shown);
	demand->work = progress;
	demand->abandon = progress_free;
	return 0;
}

static void end(struct demand *demand)
{
	progress_free(demand->work);
	demand->work = NULL;
	demand->abandon = NULL;
}

static void print_table(struct buffer *out, struct sorted_lines *table)
{
	json_print_header(out, sandbox_columns);
	buffer_add_char(out, '\t');
	json_print_header(out, sample_columns);
	buffer_add_string(out, "\ttimestamp\tmetadata");
	sorted_lines_print(table, out);
}

int top_print(struct buffer *out, struct pool *samples, struct demand *demand)
{
	int answer = 0;

	if (!demand->work)
		answer = begin(samples->owner, demand);
	if (answer)
		return answer;

	struct progress *progress = demand->work;

	answer = advance(progress, samples, demand);
	if (answer == 0)
		print_table(out, &progress->table);
	if (answer != PENDING)
		end(demand);
	return answer;
}
