#include "records/gone.h"

#include <errno.h>

#include "fleet/component.h"
#include "records/live.h"
#include "records/recall.h"
#include "sandboxes/directory.h"
#include "sandboxes/fields.h"
#include "sandboxes/views.h"

struct gone {
	struct index *index; /* of the names that gone/ lists */
	struct pacer unknown_ids;
};

static struct gone *gone_of(const struct op *op)
{
	return component_state(op->tree, &gone_component);
}

/* What has ended does not change, so nothing in its directory waits for the listing. The lease is
 * still only ttl, as a sandbox can come back. */
static struct sandbox *find_ended(struct op *op, const char *id)
{
	demand_limit_lease(&op->demand, op->tree->config->ttl);
	return store_find_ended(&fleet_of(op->tree)->store, id);
}

/* For a sandbox that the mount saw end, this is when it noticed. */
static struct timespec time_of_ending(const struct sandbox *sandbox)
{
	return sandbox_changed(sandbox, "state");
}

static int ended_stat(struct op *op)
{
	const struct sandbox *sandbox = find_ended(op, node_name(op->node));

	if (!sandbox)
		return ENOENT;
	return op_describe_directory(op, time_of_ending(sandbox));
}

static int ended_lookup(struct op *op)
{
	struct sandbox *sandbox = find_ended(op, node_name(op->node));
	const struct row *row = rows_find(op);

	if (!sandbox || !row)
		return ENOENT;
	if (row->type == &field_type)
		return fields_enter(op, row, sandbox);
	return row->type->enter(op, row);
}

static bool ended_is_alive(struct tree *tree, const struct node *node)
{
	return store_find_ended(&fleet_of(tree)->store, node_name(node)) != NULL;
}

/* gone/ID has one type if we saw the sandbox end, and another if it was recalled. The two differ
 * only in the rows that start() gives them. */
#define ENDED_TYPE                                                                                 \
	{                                                                                          \
		.stat = ended_stat, .lookup = ended_lookup, .list = ended_stat, .next = rows_next, \
		.is_alive = ended_is_alive, .child_is_alive = is_of_a_known_sandbox                \
	}

static const struct node_type seen_type = ENDED_TYPE;
static const struct node_type recalled_type = ENDED_TYPE;

/* Has the store brought up to date on the ID that @op looks up. */
static int demand_news(struct op *op)
{
	struct fleet *fleet = fleet_of(op->tree);
	struct sandbox *listed;

	/* A refresh finds out whether one that we know has ended by now, or has come back. */
	if (fleet_knows(fleet, op->name))
		return fleet_find(fleet, op->name, &op->demand, &listed);
	return recall_sandbox(op, &gone_of(op)->unknown_ids);
}

static int enter_ended(struct op *op, const struct sandbox *sandbox)
{
	const struct store *store = &fleet_of(op->tree)->store;
	bool was_seen = listing_find(store->gone, sandbox->id) != NULL;

	op_enter_directory(op, &seen_type, time_of_ending(sandbox), 0);
	/* The node may be one that the kernel has kept from when the other type was right. */
	op->node->type = was_seen ? &seen_type : &recalled_type;
	return 0;
}

static int gone_lookup(struct op *op)
{
	if (!sandbox_id_is_usable(op->name))
		return ENOENT;

	int answer = demand_news(op);
	const struct sandbox *sandbox = find_ended(op, op->name);

	/* A sandbox that has ended hardly ever comes back, so its reader does not wait for news. */
	if (sandbox)
		return enter_ended(op, sandbox);
	if (answer)
		return answer;
	return ENOENT; /* it still exists, and so is in sandboxes/ */
}

static int gone_stat(struct op *op)
{
	op->demand.lease = TOP_LEASE;
	return op_describe_directory(op, fleet_of(op->tree)->store.gone->modified);
}

/* It is a refresh of the listing that notices an ending, so listing gone/ asks for one. */
static int gone_list(struct op *op)
{
	struct fleet *fleet = fleet_of(op->tree);

	op->demand.strict = true;

	int answer = fleet_demand(fleet, &op->demand);

	if (answer)
		return answer;

	struct index *names = index_update(&gone_of(op)->index, &ungrouped, fleet->store.gone);

	views_list(op, names, "", S_IFDIR);
	return 0;
}

static const struct node_type gone_type = {
	.format = S_IFDIR,
	.stat = gone_stat,
	.lookup = gone_lookup,
	.list = gone_list,
	.next = views_next,
	.unlist = views_unlist,
};

static const struct row top_rows[] = {
	{ .name = "gone", .type = &gone_type },
	{ 0 },
};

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
	struct gone *gone = state;

	index_unref(gone->index);
}

const struct component gone_component = {
	.size = sizeof(struct gone),
	.start = start,
	.stop = stop,
	.top_rows = top_rows,
};
