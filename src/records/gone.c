#include "records/gone.h"

#include <errno.h>

#include "base/timestamp.h"
#include "fleet/component.h"
#include "fleet/detail.h"
#include "records/files.h"
#include "records/history.h"
#include "records/logs.h"
#include "sandboxes/directory.h"
#include "sandboxes/fields.h"
#include "sandboxes/views.h"

struct state {
	struct index *index;
	struct pacer unknown_ids;
};

/* Unknown IDs are looked up at a limited rate. A reader that exceeds it has to wait, because
 * ENOENT might be untrue. */
static bool has_turn(struct op *op)
{
	struct pacer *pacer =
		&((struct state *)component_state(op->tree, &gone_component))->unknown_ids;
	struct demand *demand = &op->demand;
	nanos turn = pacer_next(pacer, UNKNOWN_ID_INTERVAL, UNKNOWN_ID_BURST);

	if (!demand->rate_charged && demand->now >= turn) {
		pacer_charge(pacer, UNKNOWN_ID_INTERVAL, demand->now);
		demand->rate_charged = true;
	}
	if (!demand->rate_charged)
		demand->wake = MIN(demand->wake, turn);
	return demand->rate_charged;
}

/* Records that the sandbox has ended if its journal of @type has an entry, or returns ENOENT. */
static int recall_from(struct op *op, const struct journal_type *type)
{
	struct resource *resource;
	int answer = records_get(op, &type->resource, op->name, &resource);
	int64_t newest = ((const struct journal *)resource)->newest;

	if (answer || !newest)
		return answer && answer != EOPNOTSUPP ? answer : ENOENT;
	store_recall(&fleet_of(op->tree)->store, op->name, timestamp_from_micros(newest));
	return 0;
}

/* Finds out whether the ID that @op looks up, which we do not know, is that of an ended sandbox. */
static int recall(struct op *op)
{
	struct resource *detail;
	int answer = records_demand_filter(op);

	if (answer || op->demand.passive || !detail_id_is_plausible(op->name))
		return answer ? answer : ENOENT;
	if (!has_turn(op))
		return PENDING;
	int exists = records_get(op, &detail_type, op->name, &detail);

	if (exists != ENOENT)
		return exists ? exists : ENOENT;
	int by_history = recall_from(op, &sandbox_history);

	/* A log cannot show that its sandbox passes the filters. */
	if (by_history <= 0 || filter_may_hide_rows(&op->tree->config->filter))
		return by_history;
	int by_log = recall_from(op, &sandbox_log);

	return by_log == ENOENT ? by_history : by_log;
}

/* What has ended does not change, so nothing in its directory waits for the listing. */
static struct sandbox *find_ended(struct op *op, const char *id)
{
	op->demand.lease = MIN(op->demand.lease, MAX(op->tree->config->ttl, SHORTEST_LEASE));
	return store_find_ended(&fleet_of(op->tree)->store, id);
}

static int ended_stat(struct op *op)
{
	const struct sandbox *sandbox = find_ended(op, node_name(op->node));

	return sandbox ? op_describe_directory(op, sandbox_changed(sandbox, "state")) : ENOENT;
}

static int ended_lookup(struct op *op)
{
	struct sandbox *sandbox = find_ended(op, node_name(op->node));
	const struct row *row = rows_find(op);

	if (!sandbox || !row)
		return ENOENT;
	return row->type == &field_type ? fields_enter(op, row, sandbox)
					: row->type->enter(op, row);
}

static bool ended_is_alive(struct tree *tree, const struct node *node)
{
	return store_find_ended(&fleet_of(tree)->store, node_name(node)) != NULL;
}

/* The directory of a sandbox that we saw end, and that of one which was recalled by its ID. They
 * differ only in their rows. */
#define ENDED_TYPE                                                                                 \
	{                                                                                          \
		.stat = ended_stat, .lookup = ended_lookup, .list = ended_stat, .next = rows_next, \
		.is_alive = ended_is_alive, .child_is_alive = is_in_a_known_sandbox                \
	}

static const struct node_type seen_type = ENDED_TYPE, recalled_type = ENDED_TYPE;

static int top_lookup(struct op *op)
{
	struct fleet *fleet = fleet_of(op->tree);

	if (!sandbox_id_is_usable(op->name))
		return ENOENT;
	struct sandbox *listed;
	/* The listing says whether one that we know still exists, or has come back. */
	int answer = fleet_knows(fleet, op->name)
			     ? fleet_find(fleet, op->name, &op->demand, &listed)
			     : recall(op);
	const struct sandbox *sandbox = find_ended(op, op->name);

	/* A sandbox that has ended hardly ever returns, so it does not wait for the refresh. */
	if (!sandbox)
		return answer ? answer : ENOENT;
	op_enter_directory(op, &seen_type, sandbox_changed(sandbox, "state"), 0);
	op->node->type = listing_find(fleet->store.gone, op->name) ? &seen_type : &recalled_type;
	return 0;
}

static int top_stat(struct op *op)
{
	op->demand.lease = TOP_LEASE;
	return op_describe_directory(op, fleet_of(op->tree)->store.gone->modified);
}

static int top_list(struct op *op)
{
	struct state *state = component_state(op->tree, &gone_component);
	struct fleet *fleet = fleet_of(op->tree);

	op->demand.strict = true;
	int answer = fleet_demand(fleet, &op->demand);

	if (!answer)
		views_list(op, index_update(&state->index, &ungrouped, fleet->store.gone), "",
			   S_IFDIR);
	return answer;
}

static const struct node_type top_type = {
	.format = S_IFDIR,
	.stat = top_stat,
	.lookup = top_lookup,
	.list = top_list,
	.next = views_next,
	.unlist = views_unlist,
};

static const struct row top_rows[] = { { "gone", .type = &top_type }, { 0 } };

static void start(void *state, struct tree *tree)
{
	(void)state;
	fields_add_rows(tree, &seen_type);
	rows_add(tree, &seen_type, lasting_rows);
	rows_add(tree, &recalled_type, identity_rows);
	rows_add(tree, &recalled_type, lasting_rows);
}

static void stop(void *state)
{
	index_unref(((struct state *)state)->index);
}

const struct component gone_component = { sizeof(struct state), start, stop, .top_rows = top_rows };
