#include "fs/guest_node.h"

#include <stdlib.h>
#include <string.h>

#include "fleet/component.h"
#include "sandboxes/readahead.h"

/* A guess at a node's share of the maps and of the allocator's own words. */
#define OVERHEAD 96
#define NO_PARENT 0

struct guests *guests_of(const struct op *op)
{
	return &((struct fs *)component_state(op->tree, &fs_component))->guests;
}

struct guess {
	struct guests *guests;
	const char *path;
	bool bytes;
};

static void prefetch(void *context, const char *id, nanos now)
{
	const struct guess *guess = context;

	guests_prefetch(guess->guests, (struct guest_path){ id, guess->path }, guess->bytes, now);
}

/* A reader passes over the paused sandboxes, and over those that lack the path. */
void guest_note_read(const struct op *op, struct guest_path where, bool bytes)
{
	struct pattern pattern = {
		.key = hash_string(where.path) + bytes,
		.lifetime = MAX(op->tree->config->ttl, MOMENT),
		.longest_step = 16,
		.growth = 8,
		.most = 24,
		.only_listed = true,
		.prefetch = prefetch,
		.context = &(struct guess){ guests_of(op), where.path, bytes },
	};

	readahead_note_read(op, &pattern, where.id);
}

static struct guest_node *parent_of(const struct tree *tree, const struct guest_node *state)
{
	const struct node *parent = node_find(tree, state->parent << MEMBER_BITS);

	return parent && state->parent != NO_PARENT ? parent->state : NULL;
}

struct guest_node *guest_node_use(struct tree *tree, const struct node *node)
{
	for (struct guest_node *state = node->state; state; state = parent_of(tree, state)) {
		TAILQ_REMOVE(&state->nodes->by_use, state, by_use);
		TAILQ_INSERT_HEAD(&state->nodes->by_use, state, by_use);
	}
	return node->state;
}

struct guest_node *guest_node_attach(struct tree *tree, struct node *node,
				     const struct node *parent, size_t extra)
{
	struct guest_nodes *nodes = &((struct fs *)component_state(tree, &fs_component))->nodes;
	bool is_top = parent->type->is_alive != guest_node_is_alive;
	const struct guest_node *above = is_top ? NULL : parent->state;
	const char *id = above ? above->id : node_name(parent);
	size_t size = sizeof(struct guest_node) + strlen(id) + 1;
	struct guest_node *state = node->state = xzalloc(size);

	/* The path in the sandbox is the end of the node's own. */
	state->where.path = node->path + (above ? (size_t)(above->where.path - parent->path)
						: strlen(node->path));
	state->where.id = memcpy(state->id, id, strlen(id) + 1);
	state->nodes = nodes;
	state->node = node;
	state->parent = above ? parent->serial : NO_PARENT;
	state->cost = size + sizeof(*node) + strlen(node->path) + extra + OVERHEAD;

	/* The deepest path with all its directories takes far less than the limit. */
	while (nodes->cost > GUEST_NODES_LIMIT)
		node_drop(tree, TAILQ_LAST(&nodes->by_use, guest_node_queue)->node);
	nodes->cost += state->cost;
	TAILQ_INSERT_HEAD(&nodes->by_use, state, by_use);
	return state;
}

struct entry guest_node_entry(const struct node *node, mode_t mode, struct timespec modified,
			      nanos lease)
{
	struct entry entry =
		node_entry(node, mode | S_IRUSR | (S_ISDIR(mode) ? S_IXUSR : 0), modified, lease);

	entry.node |= DROPPABLE_MEMBER;
	return entry;
}

bool guest_node_is_alive(struct tree *tree, const struct node *node)
{
	return fleet_has(fleet_of(tree), ((const struct guest_node *)node->state)->id);
}

void guest_node_release(struct node *node)
{
	struct guest_node *state = node->state;

	state->nodes->cost -= state->cost;
	TAILQ_REMOVE(&state->nodes->by_use, state, by_use);
	free(state);
}
