#include "vfs/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/timestamp.h"
#include "fs/guest_node.h"
#include "fs/guest_readahead.h"
#include "sandboxes/field_files.h"
#include "sandboxes/readahead.h"
#include "vfs/root.h"

/* A deleted sandbox's nodes are kept this long for those who have them open, unless there are more
 * than MOST_DEAD of them. */
#define DEAD_NODE_GRACE (60 * SECOND)
#define MOST_DEAD 4096
#define COLLECT_EVERY (30 * SECOND)

struct tree *tree_new(const struct config *config, struct cache *cache)
{
	struct tree *tree = xmalloc(sizeof(*tree));

	*tree = (struct tree){ config,
			       cache,
			       timestamp_now(),
			       .indexes = indexes_new(),
			       .readahead = readahead_new(),
			       .field_text = field_text_new(),
			       .guest_nodes = guest_nodes_new(),
			       .guest_readahead = guest_readahead_new() };
	root_add(tree);
	return tree;
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	for (struct directory *open = LIST_FIRST(&tree->open_directories), *next; open;
	     open = next) {
		next = LIST_NEXT(open, link);
		tree_close(open);
	}
	nodes_destroy(&tree->nodes);
	free(tree->guest_nodes);
	guest_readahead_free(tree->guest_readahead);
	readahead_free(tree->readahead);
	indexes_free(tree->indexes);
	field_text_free(tree->field_text);
	free(tree);
}

/* A pass looks at every node, so it waits until there may be something to gain. */
static bool is_time_to_collect(const struct tree *tree, const struct collection *last, nanos now)
{
	if (last->version == cache_listing(tree->cache)->version && !last->dead)
		return false;
	return now - last->time >= COLLECT_EVERY ||
	       tree->nodes.by_serial.count >= last->nodes + last->nodes / 4 + MOST_DEAD / 2;
}

void tree_collect(struct tree *tree, nanos now)
{
	struct collection *last = &tree->collected;

	if (!is_time_to_collect(tree, last, now))
		return;
	nanos kept_for = last->dead > MOST_DEAD ? 1 : DEAD_NODE_GRACE;
	VECTOR(struct node *) expired = { 0 };
	struct node *node;
	size_t dead = 0;

	MAP_FOREACH (node, &tree->nodes.by_serial) {
		if (!node->type->is_alive || node->type->is_alive(tree, node)) {
			node->dead_since = 0;
		} else if (node->dead_since && now - node->dead_since >= kept_for) {
			VECTOR_PUSH(&expired, node);
		} else {
			node->dead_since = node->dead_since ? node->dead_since : now;
			dead++;
		}
	}
	for (size_t i = 0; i < expired.count; i++)
		nodes_drop(&tree->nodes, expired.items[i]);
	free(expired.items);
	*last = (struct collection){ now, cache_listing(tree->cache)->version,
				     tree->nodes.by_serial.count, dead };
}

static unsigned member_of(node_id id)
{
	return (unsigned)(id & ((1U << MEMBER_BITS) - 1));
}

/* What to say of a node that has been dropped. ESTALE makes the kernel look its path up again. */
static int missing(node_id id)
{
	return member_of(id) == DROPPABLE_MEMBER ? ESTALE : ENOENT;
}

static void limit_lease(const struct tree *tree, struct demand *demand)
{
	if (tree->config->ctl)
		demand->lease = MIN(demand->lease, CTL_LEASE);
}

int tree_lookup(struct tree *tree, node_id parent, const char *name, struct demand *demand,
		struct entry *entry)
{
	struct node *node = nodes_find(&tree->nodes, parent);

	if (!node)
		return missing(parent);
	if (strlen(name) > NAME_MAX)
		return ENAMETOOLONG;
	limit_lease(tree, demand);
	return node->type->lookup ? node->type->lookup(tree, node, name, demand, entry) : ENOTDIR;
}

void tree_forget(struct tree *tree, node_id id, uint64_t lookups)
{
	struct node *node = nodes_find(&tree->nodes, id);

	if (!node || id == ROOT_NODE)
		return;
	node->lookups -= MIN(lookups, node->lookups);
	if (!node->lookups)
		nodes_drop(&tree->nodes, node);
}

int tree_stat(struct tree *tree, node_id id, bool about_to_read, struct demand *demand,
	      struct entry *entry)
{
	struct node *node = nodes_find(&tree->nodes, id);

	limit_lease(tree, demand);
	return node ? node->type->stat(tree, node, member_of(id), about_to_read, demand, entry)
		    : missing(id);
}

int tree_read(struct tree *tree, node_id id, uint64_t offset, size_t size, struct demand *demand,
	      struct span *span)
{
	const struct node *node = nodes_find(&tree->nodes, id);

	if (!node)
		return missing(id);
	return node->type->read
		       ? node->type->read(tree, node, member_of(id), offset, size, demand, span)
		       : EISDIR;
}

int tree_read_link(struct tree *tree, node_id id, struct demand *demand,
		   char target[static PATH_MAX])
{
	const struct node *node = nodes_find(&tree->nodes, id);

	if (!node || !node->type->read_link)
		return node ? EINVAL : missing(id);
	return node->type->read_link(tree, node, member_of(id), demand, target);
}

bool tree_is_writable(const struct tree *tree, node_id id)
{
	const struct node *node = nodes_find(&tree->nodes, id);

	return node && node->type->write;
}

int tree_write(struct tree *tree, node_id id, const struct write *write, struct demand *demand)
{
	struct node *node = nodes_find(&tree->nodes, id);

	if (!node || !node->type->write)
		return node ? EROFS : missing(id);
	return node->type->write(tree, node, write, demand);
}

static int pin(struct tree *tree, struct node *node, struct demand *demand,
	       struct directory *directory)
{
	int answer = node->type->open(tree, node, demand, directory);

	if (!answer && directory->group.of_sandboxes)
		readahead_note_listed(tree->readahead, &directory->group);
	if (!answer && tree->config->files && directory->group.of_sandboxes)
		guest_readahead_note_listed(tree->guest_readahead, &directory->group);
	if (!answer) {
		directory->used = false;
		directory->pinned_until = demand->now + demand->lease;
	}
	return answer;
}

int tree_open(struct tree *tree, node_id id, struct demand *demand, struct directory **directory)
{
	struct node *node = nodes_find(&tree->nodes, id);

	if (!node || !node->type->open)
		return node ? ENOTDIR : missing(id);
	size_t parent_length = (size_t)MAX(node_name(node) - node->path - 1, 0);
	struct directory opened = {
		.config = tree->config,
		.type = node->type,
		.node = id,
		.inode = node->inode,
		.child_inode_base = node->inode,
		.parent_inode = hash_append(hash_string(""), node->path, parent_length),
	};
	int answer = pin(tree, node, demand, &opened);

	if (answer)
		return answer;
	*directory = xmalloc(sizeof(opened));
	**directory = opened;
	LIST_INSERT_HEAD(&tree->open_directories, *directory, link);
	return 0;
}

int tree_rewind(struct tree *tree, struct directory *directory, struct demand *demand)
{
	if (!directory->used && demand->since < directory->pinned_until)
		return 0;
	struct node *node = nodes_find(&tree->nodes, directory->node);

	return node ? pin(tree, node, demand, directory) : missing(directory->node);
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

void tree_close(struct directory *directory)
{
	LIST_REMOVE(directory, link);
	if (directory->type->close)
		directory->type->close(directory);
	group_release(&directory->group);
	free(directory);
}

enum caching tree_caching(const struct directory *directory)
{
	return directory->caching;
}
