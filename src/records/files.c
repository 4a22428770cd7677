#include "records/files.h"

#include <errno.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "fleet/component.h"
#include "fleet/detail.h"
#include "records/event.h"
#include "records/history.h"
#include "records/logs.h"
#include "records/metrics.h"
#include "records/runs.h"
#include "records/top.h"
#include "sandboxes/directory.h"
#include "sandboxes/readahead.h"

#define OTHERS_POOL_LIMIT ((size_t)64 << 20)
/* How many files of a glob are fetched ahead: all the requests that the listing leaves free. */
#define MOST_AHEAD 14

struct records {
	struct pool journals, others;
	struct content *empty_object;
	struct activity printing_runs;
};

static struct records *records_of(const struct op *op)
{
	return component_state(op->tree, &records_component);
}

static struct pool *pool_for(const struct op *op, const struct resource_type *type)
{
	if (type == &detail_type)
		return &fleet_of(op->tree)->details;
	return is_journal_type(type) ? &records_of(op)->journals : &records_of(op)->others;
}

int records_get(struct op *op, const struct resource_type *type, const char *key,
		struct resource **found)
{
	int answer = resource_get(pool_for(op, type), type, key, &op->demand, found);

	return !answer && type == &detail_type && !((struct detail *)*found)->exists ? ENOENT
										     : answer;
}

int records_demand_filter(struct op *op)
{
	return event_demand_filter(&records_of(op)->others, &op->demand);
}

int records_produce(struct op *op, const struct row *row, const char *key, struct content **content)
{
	struct resource *resource;
	int answer = records_get(op, row->data, key, &resource);

	*content = resource->content;
	return answer;
}

static int produce(struct op *op, const struct row *row, struct content **content)
{
	struct resource *resource;
	char id[NAME_MAX + 1];
	int answer = records_get(op, row->data, node_name_at(op->node, 1, id), &resource);

	*content = resource->content;
	readahead_note_resource(op, resource, MOST_AHEAD);
	return answer;
}

static int produce_latest(struct op *op, const struct row *row, struct content **content)
{
	char id[NAME_MAX + 1];
	const struct sandbox *sandbox =
		listing_find(fleet_of(op->tree)->store.shown, node_name_at(op->node, 1, id));

	*content = records_of(op)->empty_object;
	if (!sandbox || !sandbox->running)
		return 0;

	struct resource *latest;
	int answer = records_get(op, row->data, id, &latest);

	if (answer == 0 && metrics_is_current(latest, sandbox))
		*content = latest->content;
	return answer;
}

static int produce_team_history(struct op *op, const struct row *row, struct content **content)
{
	int answer = records_demand_filter(op);

	return answer ? answer : records_produce(op, row, "", content);
}

/* Fetches the history and the listing side by side, and fails as soon as either does. */
static int demand_both(struct op *op, struct resource **history)
{
	int answer = records_demand_filter(op);

	if (answer)
		return answer;

	int history_answer = records_get(op, &team_history.resource, "", history);

	if (history_answer > 0)
		return history_answer;
	answer = fleet_demand(fleet_of(op->tree), &op->demand);
	return answer ? answer : history_answer;
}

/* A long history takes minutes, and the listing that came beside it is then that old. So a reader
 * who has waited for long asks once more. Its demand's .work only marks that it has. */
static int demand_runs(struct op *op, struct resource **history)
{
	struct demand *demand = &op->demand;
	int answer = demand_both(op, history);
	bool has_waited_long = demand->now - demand->since > op->tree->config->ttl + SECOND;

	if (answer || !has_waited_long || demand->work)
		return answer;
	demand->since = demand->now;
	demand->work = records_of(op);
	return demand_both(op, history);
}

/* The runs under way count until now, so the table is printed anew for each reader. */
static int produce_runs(struct op *op, const struct row *row, struct content **content)
{
	struct resource *history;
	int answer = demand_runs(op, &history);

	(void)row;
	if (answer)
		return answer;

	struct records *records = records_of(op);
	struct cache *cache = &op->tree->cache;
	const struct store *store = &fleet_of(op->tree)->store;
	int64_t until = timestamp_to_micros(e2b_time(cache->api, op->demand.now));
	struct buffer text = { 0 };
	struct fault fault;

	if (runs_print(&text, (const struct journal *)history, store, until, &fault) &&
	    journal_pool_keep_table(&records->journals, &text, content, &fault, op->demand.now)) {
		health_clear(&cache->health, &records->printing_runs);
		return 0;
	}
	health_report(&cache->health, &records->printing_runs, &fault);
	return fault.code;
}

static int print_top(struct op *op, const struct row *row, struct printout *out)
{
	(void)row;
	return top_print(&out->text, &records_of(op)->others, &op->demand);
}

const struct row lasting_rows[] = {
	{ "logs", &generated_type, &sandbox_log, ROW_LIVE | ROW_GROWS, .produce = produce },
	{ "metrics.tsv", &generated_type, &samples_type, ROW_LIVE, .produce = produce },
	{ "history.tsv", &generated_type, &sandbox_history, ROW_LIVE | ROW_GROWS,
	  .produce = produce },
	{ 0 },
};

static const struct row present_rows[] = {
	{ "detail.json", &generated_type, &detail_type, ROW_LIVE, .produce = produce },
	{ "metrics.json", &generated_type, &latest_sample_type, ROW_LIVE,
	  .produce = produce_latest },
	{ 0 },
};

static const struct row team_rows[] = {
	{ "history.tsv", &generated_type, &team_history, ROW_LIVE | ROW_UNLISTED | ROW_GROWS,
	  .produce = produce_team_history },
	{ 0 },
};

/* A mount of the paused alone does not know the running sandboxes, and so lacks these. */
static const struct row rows_of_the_running[] = {
	{ "runs.tsv", &generated_type, .flags = ROW_LIVE | ROW_UNLISTED, .produce = produce_runs },
	{ "top.tsv", &generated_type, .flags = ROW_LIVE | ROW_UNLISTED, .print = print_top },
	{ 0 },
};

static void start(void *state, struct tree *tree)
{
	struct records *records = state;
	struct buffer text = { 0 };

	buffer_add_string(&text, "{}\n");
	records->empty_object = content_new(&text);
	pool_init(&records->journals, &tree->cache, JOURNAL_POOL_LIMIT, fleet_of(tree));
	pool_init(&records->others, &tree->cache, OTHERS_POOL_LIMIT, fleet_of(tree));
	rows_add(tree, &sandbox_directory_type, lasting_rows);
	rows_add(tree, &sandbox_directory_type, present_rows);
	if (tree->config->filter.states != STATES_PAUSED)
		rows_add(tree, &root_type, rows_of_the_running);
	health_add(&tree->cache.health, &records->printing_runs);
}

static void stop(void *state)
{
	struct records *records = state;

	pool_destroy(&records->journals);
	pool_destroy(&records->others);
	content_unref(records->empty_object);
}

/* The fleet has already counted the rows of a listing that is being loaded. */
static void describe(void *state, cJSON *status, nanos now)
{
	const cJSON *rows = json_get(status, "loaded");
	double lines = (double)journal_count_loaded(&((struct records *)state)->journals);

	(void)now;
	if (lines > 0)
		json_set(
			status, "loaded",
			cJSON_CreateNumber(lines + (cJSON_IsNumber(rows) ? rows->valuedouble : 0)));
}

const struct component records_component = { sizeof(struct records), start, stop,
					     .describe = describe, .top_rows = team_rows };
