#include "sandboxes/directory.h"

#include <errno.h>

#include "fleet/component.h"
#include "fleet/detail.h"
#include "sandboxes/fields.h"

/* A lease that ends this soon will be over by the time that the kernel uses it. */
#define LEASE_MARGIN (SHORTEST_LEASE / 10)

/* The .time of a directory's node is the end of the leases that READDIRPLUS gave to its files. */

static int find_sandbox(struct op *op, struct sandbox **sandbox)
{
	return fleet_find(fleet_of(op->tree), node_name(op->node), &op->demand, sandbox);
}

static int lookup_field(struct op *op, const struct row *row)
{
	struct sandbox *sandbox;
	int answer = find_sandbox(op, &sandbox);

	if (answer)
		return answer;
	if (op->demand.passive)
		op->node->time = op->demand.now + op->demand.lease;
	return fields_enter(op, row, sandbox);
}

/* A generated file does its own waiting, so its lookup needs only a sandbox that is shown. */
static int lookup_generated(struct op *op, const struct row *row)
{
	struct sandbox *sandbox;
	int answer = find_sandbox(op, &sandbox);
	bool has_failed = answer && answer != PENDING;

	if (!sandbox || has_failed)
		return answer;
	return row->type->enter(op, row);
}

static int directory_lookup(struct op *op)
{
	const struct row *row = rows_find(op);
	bool is_field = row && row->type == &field_type;
	bool is_generated = row && row->type == &generated_type;

	/* fs/ and ctl ask the API about the sandbox themselves, so they do not wait for the
	 * listing. */
	if (!is_field && !is_generated)
		return rows_lookup(op);
	op->demand.parent_triggers_refresh = true;
	return is_field ? lookup_field(op, row) : lookup_generated(op, row);
}

/* A stat() succeeds even in an outage, or a shell would lose its working directory. */
static int directory_stat(struct op *op)
{
	struct sandbox *sandbox;
	int answer = find_sandbox(op, &sandbox);

	if (answer == PENDING || !sandbox)
		return answer;
	return op_describe_directory(op, sandbox->started);
}

static int directory_list(struct op *op)
{
	struct sandbox *sandbox;
	/* The kernel may list from its cache only while the files' leases last. After that each
	 * would be looked up on its own, where one READDIRPLUS renews them all. */
	bool leased = op->demand.now + LEASE_MARGIN < op->node->time;

	op->directory->caching = leased ? CACHE_ALL : CACHE_ANEW;
	return find_sandbox(op, &sandbox);
}

bool is_of_a_listed_sandbox(struct tree *tree, const struct node *node)
{
	char id[NAME_MAX + 1];

	return fleet_has(fleet_of(tree), node_name_at(node, 1, id));
}

bool is_of_a_known_sandbox(struct tree *tree, const struct node *node)
{
	char id[NAME_MAX + 1];

	return fleet_knows(fleet_of(tree), node_name_at(node, 1, id));
}

const struct node_type sandbox_directory_type = {
	.stat = directory_stat,
	.lookup = directory_lookup,
	.list = directory_list,
	.next = rows_next,
	.is_alive = is_of_a_listed_sandbox,
	.child_is_alive = is_of_a_known_sandbox,
};

/* A sandbox that we know is found at once, however old the listing is. */
int sandbox_directory_enter(struct op *op)
{
	struct sandbox *sandbox;
	int answer = detail_discover(fleet_of(op->tree), op->name, &op->demand, &sandbox);

	if (!sandbox)
		return answer;
	return op_enter_directory(op, &sandbox_directory_type, sandbox->started, answer);
}
