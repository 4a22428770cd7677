#include "vfs/tree.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "vfs/row.h"

/* Dead nodes are kept this long for those who have them open, unless there are more than MOST_DEAD
 * of them. */
#define DEAD_NODE_GRACE (60 * SECOND)
#define MOST_DEAD 4096
#define COLLECT_EVERY (30 * SECOND)
#define PRINTED_POOL_LIMIT ((size_t)32 << 20)

static void start_component(struct tree *tree, const struct component *component)
{
	struct instance instance = { .component = component, .state = xzalloc(component->size) };

	VECTOR_PUSH(&tree->instances, instance);
	if (component->top_rows)
		rows_add(tree, &root_type, component->top_rows);
	if (component->start)
		component->start(instance.state, tree);
}

/* They stop in reverse order, since each may use those before it. */
static void stop_components(struct tree *tree)
{
	while (tree->instances.count > 0) {
		const struct instance *last = &tree->instances.items[tree->instances.count - 1];

		if (last->component->stop)
			last->component->stop(last->state);
		free(last->state);
		tree->instances.count--;
	}
}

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
	assert(node_find(tree, ROOT_NODE));
	for (; *components; components++)
		start_component(tree, *components);
	return tree;
}

/* Frees each node for which @is_due is true. They are gathered first, as the map must not change
 * during the search. */
static void drop_nodes(struct tree *tree, bool (*is_due)(struct tree *tree, struct node *node))
{
	VECTOR(struct node *) due = { 0 };
	struct node *node;

	MAP_FOREACH (node, &tree->by_serial)
		if (is_due(tree, node))
			VECTOR_PUSH(&due, node);
	for (size_t i = 0; i < due.count; i++)
		node_drop(tree, due.items[i]);
	free(due.items);
}

static bool always(struct tree *tree, struct node *node)
{
	(void)tree, (void)node;
	return true;
}

static void close_directories(struct tree *tree)
{
	struct directory *directory = LIST_FIRST(&tree->open_directories);

	while (directory) {
		struct directory *next = LIST_NEXT(directory, link);

		tree_close_directory(directory);
		directory = next;
	}
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	close_directories(tree);
	drop_nodes(tree, always);
	stop_components(tree);
	pool_destroy(&tree->printed);
	cache_destroy(&tree->cache);
	map_free(&tree->by_serial);
	map_free(&tree->by_path);
	free(tree->instances.items);
	free(tree->rows.items);
	free(tree);
}

/* Also notes since when @node is dead, and counts it if it is kept all the same. */
static bool has_been_dead_for_long(struct tree *tree, struct node *node)
{
	struct collection *pass = &tree->collected;
	bool is_alive = !node->type->is_alive || node->type->is_alive(tree, node);

	if (is_alive) {
		node->dead_since = 0;
		return false;
	}
	if (!node->dead_since)
		node->dead_since = pass->time;
	if (pass->time - node->dead_since >= pass->grace)
		return true;
	pass->dead++;
	return false;
}

/* A pass looks at every node, so it waits until time has passed or there are many more nodes. */
static bool is_collection_due(const struct tree *tree, nanos now)
{
	const struct collection *last = &tree->collected;
	size_t tolerated_growth = (last->nodes + MOST_DEAD) / 8;

	if (now - last->time >= COLLECT_EVERY)
		return true;
	return tree->by_serial.count >= last->nodes + tolerated_growth;
}

void tree_collect(struct tree *tree, nanos now)
{
	struct collection *pass = &tree->collected;
	size_t nodes_before = tree->by_serial.count;

	if (!is_collection_due(tree, now))
		return;
	*pass = (struct collection){ .time = now, .grace = DEAD_NODE_GRACE };
	drop_nodes(tree, has_been_dead_for_long);
	/* With too many, the shortest grace keeps only those that were found dead just now. */
	if (pass->dead > MOST_DEAD) {
		pass->grace = 1;
		drop_nodes(tree, has_been_dead_for_long);
	}
	pass->nodes = tree->by_serial.count;
	if (pass->nodes < nodes_before)
		log_debug("dropped %zu nodes, as their files are gone or long unused",
			  nodes_before - pass->nodes);
}

int tree_resolve(struct op *op)
{
	op->node = node_find(op->tree, op->id);
	op->member = (unsigned)(op->id & MEMBER_MASK);
	op->demand.lease = MIN(op->demand.lease, op->tree->longest_lease);
	if (op->node)
		return 0;
	return op->member == DROPPABLE_MEMBER ? ESTALE : ENOENT;
}

int tree_lookup(struct op *op)
{
	if (strlen(op->name) > NAME_MAX)
		return ENAMETOOLONG;
	if (!op->node->type->lookup)
		return ENOTDIR;
	return op->node->type->lookup(op);
}

void tree_forget(struct tree *tree, node_id id, uint64_t lookups)
{
	struct node *node = node_find(tree, id);

	if (!node || id == ROOT_NODE)
		return;
	node->lookups -= MIN(lookups, node->lookups);
	if (node->lookups == 0)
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

/* Makes the op's open directory hold the present names. */
static int take_names(struct op *op)
{
	const struct node_type *type = op->node->type;
	int answer = type->list ? type->list(op) : 0;

	if (answer)
		return answer;
	op->directory->used = false;
	op->directory->fresh_until = op->demand.now + op->demand.lease;
	return 0;
}

/* The root is its own parent. */
static uint64_t parent_inode(const struct node *node)
{
	const char *last_slash = strrchr(node->path, '/');

	if (!last_slash)
		return node->inode;
	return hash_append(hash_string(""), node->path, (size_t)(last_slash - node->path));
}

int tree_open_directory(struct op *op)
{
	const struct node *node = op->node;

	if (!node->type->next)
		return ENOTDIR;
	op->directory = xmalloc(sizeof(*op->directory));
	*op->directory = (struct directory){
		.child_inode_base = node->inode,
		.tree = op->tree,
		.type = node->type,
		.inode = node->inode,
		.parent_inode = parent_inode(node),
	};
	LIST_INSERT_HEAD(&op->tree->open_directories, op->directory, link);
	int answer = take_names(op);

	if (answer)
		tree_close_directory(op->directory);
	return answer;
}

int tree_rewind(struct op *op)
{
	const struct directory *directory = op->directory;
	bool is_fresh = op->demand.since < directory->fresh_until;

	if (is_fresh && !directory->used)
		return 0;
	return take_names(op);
}

static void set_dot_entry(struct child *child, const char *name, uint64_t inode)
{
	child_set(child, name, strlen(name), S_IFDIR);
	child->inode = inode;
}

bool tree_next(struct directory *directory, uint64_t *position, struct child *child)
{
	directory->used = true;
	if (*position < DOT_ENTRIES) {
		if (*position == 0)
			set_dot_entry(child, ".", directory->inode);
		else
			set_dot_entry(child, "..", directory->parent_inode);
		*position += 1;
		return true;
	}
	uint64_t position_in_type = *position - DOT_ENTRIES;

	if (!directory->type->next(directory, &position_in_type, child))
		return false;
	*position = position_in_type + DOT_ENTRIES;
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
