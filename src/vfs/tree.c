#include "vfs/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/timestamp.h"
#include "vfs/row.h"

/* Dead nodes are kept this long for those who have them open, unless there are more than MOST_DEAD
 * of them. */
#define DEAD_NODE_GRACE (60 * SECOND)
#define MOST_DEAD 4096
#define COLLECT_EVERY (30 * SECOND)
#define PRINTED_POOL_LIMIT ((size_t)32 << 20)

struct tree *tree_new(struct e2b *api, const struct component *const *components)
{
	struct tree *tree = xmalloc(sizeof(*tree));

	*tree = (struct tree){
		.config = api->config,
		.cache = { .config = api->config, .api = api },
		.mounted = timestamp_now(),
		.longest_lease = LONGEST_LEASE,
	};
	pool_init(&tree->printed, &tree->cache, PRINTED_POOL_LIMIT, NULL);
	node_add(tree, &root_type, NULL, "");
	for (; *components; components++) {
		struct instance instance = { *components, xzalloc((*components)->size) };

		VECTOR_PUSH(&tree->instances, instance);
		if (instance.component->top_rows)
			rows_add(tree, &root_type, instance.component->top_rows);
		if (instance.component->start)
			instance.component->start(instance.state, tree);
	}
	return tree;
}

/* Frees each node that @is_due, or with NULL all. The map must not change during the search. */
static void drop_nodes(struct tree *tree, bool (*is_due)(struct tree *tree, struct node *node))
{
	VECTOR(struct node *) due = { 0 };
	struct node *node;

	MAP_FOREACH (node, &tree->by_serial)
		if (!is_due || is_due(tree, node))
			VECTOR_PUSH(&due, node);
	for (size_t i = 0; i < due.count; i++)
		node_drop(tree, due.items[i]);
	free(due.items);
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	for (struct directory *open = LIST_FIRST(&tree->open_directories), *next; open;
	     open = next) {
		next = LIST_NEXT(open, link);
		tree_close_directory(open);
	}
	drop_nodes(tree, NULL);
	while (tree->instances.count--) {
		const struct instance *instance = &tree->instances.items[tree->instances.count];

		if (instance->component->stop)
			instance->component->stop(instance->state);
		free(instance->state);
	}
	pool_destroy(&tree->printed);
	cache_destroy(&tree->cache);
	map_free(&tree->by_serial);
	map_free(&tree->by_path);
	free(tree->instances.items);
	free(tree->rows.items);
	free(tree);
}

static bool has_been_dead_for_long(struct tree *tree, struct node *node)
{
	struct collection *pass = &tree->collected;

	if (!node->type->is_alive || node->type->is_alive(tree, node)) {
		node->dead_since = 0;
		return false;
	}
	if (node->dead_since && pass->time - node->dead_since >= pass->grace)
		return true;
	node->dead_since = node->dead_since ? node->dead_since : pass->time;
	pass->dead++;
	return false;
}

/* A pass looks at every node, so it waits until time has passed or the nodes have multiplied. */
void tree_collect(struct tree *tree, nanos now)
{
	struct collection *last = &tree->collected;

	if (now - last->time < COLLECT_EVERY &&
	    tree->by_serial.count < last->nodes + (last->nodes + MOST_DEAD) / 8)
		return;
	*last = (struct collection){ now, .grace = DEAD_NODE_GRACE };
	drop_nodes(tree, has_been_dead_for_long);
	/* With too many, only those that this pass was the first to find dead are kept. */
	if (last->dead > MOST_DEAD) {
		last->grace = 1;
		drop_nodes(tree, has_been_dead_for_long);
	}
	last->nodes = tree->by_serial.count;
}

int tree_resolve(struct op *op)
{
	op->node = node_find(op->tree, op->id);
	op->member = (unsigned)(op->id & ((1U << MEMBER_BITS) - 1));
	op->demand.lease = MIN(op->demand.lease, op->tree->longest_lease);
	if (op->node)
		return 0;
	return op->member == DROPPABLE_MEMBER ? ESTALE : ENOENT;
}

int tree_lookup(struct op *op)
{
	if (strlen(op->name) > NAME_MAX)
		return ENAMETOOLONG;
	return op->node->type->lookup ? op->node->type->lookup(op) : ENOTDIR;
}

void tree_forget(struct tree *tree, node_id id, uint64_t lookups)
{
	struct node *node = node_find(tree, id);

	if (!node || id == ROOT_NODE)
		return;
	node->lookups -= MIN(lookups, node->lookups);
	if (!node->lookups)
		node_drop(tree, node);
}

void tree_close(struct tree *tree, node_id id)
{
	struct node *node = node_find(tree, id);

	if (node && node->type->close)
		node->type->close(node);
}

bool tree_is_writable(const struct tree *tree, node_id id)
{
	const struct node *node = node_find(tree, id);

	return node && node->type->write;
}

static int list(struct op *op)
{
	int answer = op->node->type->list ? op->node->type->list(op) : 0;

	if (!answer) {
		op->directory->used = false;
		op->directory->fresh_until = op->demand.now + op->demand.lease;
	}
	return answer;
}

int tree_open_directory(struct op *op)
{
	if (!op->node->type->next)
		return ENOTDIR;
	const struct node *node = op->node;
	size_t parent_length = (size_t)MAX(node_name(node) - node->path - 1, 0);

	op->directory = xmalloc(sizeof(*op->directory));
	*op->directory = (struct directory){
		.child_inode_base = node->inode,
		.tree = op->tree,
		.type = node->type,
		.inode = node->inode,
		.parent_inode = hash_append(hash_string(""), node->path, parent_length),
	};
	LIST_INSERT_HEAD(&op->tree->open_directories, op->directory, link);
	int answer = list(op);

	if (answer)
		tree_close_directory(op->directory);
	return answer;
}

int tree_rewind(struct op *op)
{
	return !op->directory->used && op->demand.since < op->directory->fresh_until ? 0 : list(op);
}

bool tree_next(struct directory *directory, uint64_t *position, struct child *child)
{
	directory->used = true;
	if (*position < 2) {
		child_set(child, "..", *position + 1, S_IFDIR);
		child->inode = (*position)++ ? directory->parent_inode : directory->inode;
		return true;
	}
	uint64_t inner = *position - 2;

	if (!directory->type->next(directory, &inner, child))
		return false;
	*position = inner + 2;
	child->inode = inode_of_child(directory->child_inode_base, child->name);
	return true;
}

void tree_close_directory(struct directory *directory)
{
	LIST_REMOVE(directory, link);
	if (directory->state)
		directory->type->unlist(directory);
	free(directory);
}
