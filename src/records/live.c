#include "records/live.h"

#include <errno.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "fleet/component.h"
#include "fleet/detail.h"
#include "records/event.h"
#include "records/evictions.h"
#include "records/history.h"
#include "records/logs.h"
#include "records/metrics.h"
#include "records/runs.h"
#include "records/top.h"
#include "sandboxes/directory.h"
#include "sandboxes/readahead.h"

#define METRICS_POOL_LIMIT ((size_t)64 << 20)
/* How many files of a glob are fetched ahead: enough to keep the route busy. */
#define MOST_AHEAD 14
/* Where the ID is in /sandboxes/ID/logs and in /gone/ID/logs. */
#define ID_DEPTH 1

struct records {
	struct pool journals; /* see journal_pool.h */
	struct pool metrics;
	struct content *empty_object; /* metrics.json without a sample */
	struct activity printing_runs;
};

static struct records *records_of(const struct op *op)
{
	return component_state(op->tree, &records_component);
}

static int get_journal(struct op *op, const struct resource_type *type, const char *key,
		       struct resource **found)
{
	struct pool *pool = &records_of(op)->journals;

	*found = NULL;
	if (!evictions_admit(op, pool, type, key))
		return ESTALE;

	int answer = resource_get(pool, type, key, &op->demand, found);

	evictions_note_read(op, (struct journal *)*found);
	return answer;
}

static int get_detail(struct op *op, const char *id, struct resource **found)
{
	int answer =
		resource_get(&fleet_of(op->tree)->details, &detail_type, id, &op->demand, found);
	const struct detail *detail = (const struct detail *)*found;

	if (answer == 0 && !detail->exists)
		return ENOENT;
	return answer;
}

int records_get(struct op *op, const struct resource_type *type, const char *key,
		struct resource **found)
{
	if (is_journal_type(type))
		return get_journal(op, type, key, found);
	if (type == &detail_type)
		return get_detail(op, key, found);
	return resource_get(&records_of(op)->metrics, type, key, &op->demand, found);
}

int records_produce(struct op *op, const struct row *row, const char *key, struct content **content)
{
	struct resource *resource;
	int answer = records_get(op, row->data, key, &resource);

	if (answer == 0)
		*content = resource->content;
	return answer;
}

static int produce_for_sandbox(struct op *op, const struct row *row, struct content **content)
{
	char id[NAME_MAX + 1];
	struct resource *resource;

	node_name_at(op->node, ID_DEPTH, id);

	int answer = records_get(op, row->data, id, &resource);

	if (!resource)
		return answer;
	*content = resource->content;
	readahead_note_resource(op, resource, MOST_AHEAD);
	return answer;
}

/* It needs no reading ahead, as one request brings the samples of the next sandboxes too. */
static int produce_latest(struct op *op, const struct row *row, struct content **content)
{
	char id[NAME_MAX + 1];

	node_name_at(op->node, ID_DEPTH, id);

	const struct sandbox *sandbox = listing_find(fleet_of(op->tree)->store.shown, id);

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
	int answer = event_demand_filter(fleet_of(op->tree), &op->demand);

	if (answer)
		return answer;
	return records_produce(op, row, "", content);
}

/* Fetches the history and the listing side by side, and fails as soon as either does. */
static int demand_both(struct op *op, struct resource **history)
{
	int answer = event_demand_filter(fleet_of(op->tree), &op->demand);

	if (answer)
		return answer;

	int history_answer = records_get(op, &team_history.resource, "", history);

	if (history_answer > 0)
		return history_answer;
	answer = fleet_demand(fleet_of(op->tree), &op->demand);
	if (answer)
		return answer;
	return history_answer;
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
static bool make_runs(struct op *op, const struct journal *history, struct content **content,
		      struct fault *fault)
{
	const struct fleet *fleet = fleet_of(op->tree);
	nanos now = op->demand.now;
	int64_t until = timestamp_to_micros(e2b_time(fleet->api, now));
	struct buffer text = { 0 };

	if (!runs_print(&text, history, &fleet->store, until, fault))
		return false;
	return journal_pool_keep_table(&records_of(op)->journals, &text, content, fault, now);
}

static int produce_runs(struct op *op, const struct row *row, struct content **content)
{
	struct health *health = &op->tree->cache.health;
	struct activity *activity = &records_of(op)->printing_runs;
	struct resource *history;
	struct fault fault;
	int answer = demand_runs(op, &history);

	(void)row;
	if (answer)
		return answer;
	if (!make_runs(op, (const struct journal *)history, content, &fault)) {
		health_report(health, activity, &fault);
		return fault.code;
	}
	health_clear(health, activity);
	return 0;
}

static int print_top(struct op *op, const struct row *row, struct printout *out)
{
	(void)row;
	return top_print(&out->text, &records_of(op)->metrics, &op->demand);
}

const struct row lasting_rows[] = {
	{
		.name = "logs",
		.type = &generated_type,
		.data = &sandbox_log,
		.flags = ROW_LIVE | ROW_GROWS,
		.produce = produce_for_sandbox,
	},
	{
		.name = "metrics.tsv",
		.type = &generated_type,
		.data = &samples_type,
		.flags = ROW_LIVE,
		.produce = produce_for_sandbox,
	},
	{
		.name = "history.tsv",
		.type = &generated_type,
		.data = &sandbox_history,
		.flags = ROW_LIVE | ROW_GROWS,
		.produce = produce_for_sandbox,
	},
	{ 0 },
};

/* A sandbox has these only while it exists. */
static const struct row present_rows[] = {
	{
		.name = "detail.json",
		.type = &generated_type,
		.data = &detail_type,
		.flags = ROW_LIVE,
		.produce = produce_for_sandbox,
	},
	{
		.name = "metrics.json",
		.type = &generated_type,
		.data = &latest_sample_type,
		.flags = ROW_LIVE,
		.produce = produce_latest,
	},
	{ 0 },
};

/* The tables at the top can take thousands of requests, so no walk of the mount may find them. */
static const struct row team_rows[] = {
	{
		.name = "history.tsv",
		.type = &generated_type,
		.data = &team_history,
		.flags = ROW_LIVE | ROW_UNLISTED | ROW_GROWS,
		.produce = produce_team_history,
	},
	{ 0 },
};

/* A mount of the paused alone does not know the running sandboxes, and so lacks these. */
static const struct row rows_of_the_running[] = {
	{
		.name = "runs.tsv",
		.type = &generated_type,
		.flags = ROW_LIVE | ROW_UNLISTED,
		.produce = produce_runs,
	},
	{
		.name = "top.tsv",
		.type = &generated_type,
		.flags = ROW_LIVE | ROW_UNLISTED,
		.print = print_top,
	},
	{ 0 },
};

static void start(void *state, struct tree *tree)
{
	struct records *records = state;
	struct buffer text = { 0 };

	buffer_add_string(&text, "{}\n");
	records->empty_object = content_new(&text);
	pool_init(&records->journals, &tree->cache, JOURNAL_POOL_LIMIT, fleet_of(tree));
	pool_init(&records->metrics, &tree->cache, METRICS_POOL_LIMIT, fleet_of(tree));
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
	pool_destroy(&records->metrics);
	content_unref(records->empty_object);
}

/* Adds the lines that are being loaded to "loaded", in which the fleet has counted its rows. */
static void describe(void *state, cJSON *status, nanos now)
{
	const struct records *records = state;
	const cJSON *rows = json_get(status, "loaded");
	double loaded = (double)journal_count_loaded(&records->journals);

	(void)now;
	if (loaded == 0)
		return;
	if (cJSON_IsNumber(rows))
		loaded += rows->valuedouble;
	json_set(status, "loaded", cJSON_CreateNumber(loaded));
}

const struct component records_component = {
	.size = sizeof(struct records),
	.start = start,
	.stop = stop,
	.describe = describe,
	.top_rows = team_rows,
};
