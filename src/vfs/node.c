#include "vfs/node.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* The key by which a shared node is found. */
struct place {
	const struct node *parent;
	const char *name;
};

void *component_state(const struct tree *tree, const struct component *component)
{
	const struct instance *instance = tree->instances.items;
	const struct instance *end = instance + tree->instances.count;

	while (instance < end && instance->component != component)
		instance++;
	assert(instance < end);
	return instance->state;
}

/* This equals the hash of the child's whole path, as the parent's number is the hash of its own. */
uint64_t inode_of_child(uint64_t parent_inode, const char *name)
{
	uint64_t with_slash = hash_append(parent_inode, "/", 1);

	return hash_append(with_slash, name, strlen(name));
}

struct node *node_find(const struct tree *tree, node_id id)
{
	return map_find(&tree->by_serial, id >> MEMBER_BITS, NULL, NULL);
}

static bool is_at(const void *item, const void *key)
{
	const char *path = ((const struct node *)item)->path;
	const struct place *place = key;
	size_t length = strlen(place->parent->path);

	if (strncmp(path, place->parent->path, length) != 0)
		return false;
	return path[length] == '/' && strcmp(path + length + 1, place->name) == 0;
}

struct node *node_find_child(const struct tree *tree, const struct node *parent, const char *name)
{
	struct place place = { .parent = parent, .name = name };

	return map_find(&tree->by_path, inode_of_child(parent->inode, name), is_at, &place);
}

/* Returns a node that has nothing but its path. */
static struct node *allocate(const struct node *parent, const char *name)
{
	if (!parent)
		return xzalloc(sizeof(struct node) + 1);
	size_t length = strlen(parent->path) + 1 + strlen(name);
	struct node *node = xzalloc(sizeof(*node) + length + 1);
	char *end = stpcpy(node->path, parent->path);

	end = stpcpy(end, "/");
	stpcpy(end, name);
	return node;
}

struct node *node_add(struct tree *tree, const struct node_type *type, const struct node *parent,
		      const char *name)
{
	struct node *node = allocate(parent, name);

	node->type = type;
	node->serial = tree->serials++;
	node->inode = hash_string(node->path);
	node->lookups = 1;
	map_add(&tree->by_serial, node->serial, node);
	return node;
}

struct node *node_share(struct tree *tree, const struct node_type *type, const struct node *parent,
			const char *name)
{
	struct node *node = node_find_child(tree, parent, name);

	if (node) {
		node->lookups++;
		return node;
	}
	node = node_add(tree, type, parent, name);
	map_add(&tree->by_path, node->inode, node);
	return node;
}

void node_retire(struct tree *tree, struct node *node)
{
	map_remove(&tree->by_path, node->inode, node);
}

void node_drop(struct tree *tree, struct node *node)
{
	node_retire(tree, node);
	map_remove(&tree->by_serial, node->serial, node);
	if (node->type->release)
		node->type->release(node);
	free(node);
}

const char *node_name(const struct node *node)
{
	const char *slash = strrchr(node->path, '/');

	return slash ? slash + 1 : node->path;
}

static void copy_name(char name[static NAME_MAX + 1], const char *text, size_t length)
{
	size_t kept = MIN(length, NAME_MAX);

	memcpy(name, text, kept);
	name[kept] = '\0';
}

const char *node_name_at(const struct node *node, unsigned depth, char name[static NAME_MAX + 1])
{
	const char *rest = node->path;

	for (unsigned skipped = 0; skipped < depth && *rest; skipped++)
		rest = strchrnul(rest + 1, '/');
	if (*rest == '/')
		rest++;
	copy_name(name, rest, strcspn(rest, "/"));
	return name;
}

struct entry node_entry(const struct node *node, mode_t mode, struct timespec modified, nanos lease)
{
	return (struct entry){
		.node = node->serial << MEMBER_BITS,
		.inode = node->inode,
		.mode = mode,
		.modified = modified,
		.name_lease = lease,
		.attribute_lease = lease,
	};
}

int op_describe_directory(struct op *op, struct timespec modified)
{
	op->entry = node_entry(op->node, DIRECTORY_MODE, modified, op->demand.lease);
	return 0;
}

int op_enter_directory(struct op *op, const struct node_type *type, struct timespec modified,
		       int answer)
{
	op->node = node_share(op->tree, type, op->node, op->name);
	if (answer)
		op->demand.lease = 0;
	return op_describe_directory(op, modified);
}

void child_set(struct child *child, const char *name, size_t length, mode_t type)
{
	copy_name(child->name, name, length);
	child->type = type;
}
