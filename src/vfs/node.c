#include "vfs/node.h"

#include <stdlib.h>
#include <string.h>

struct place {
	const struct node *parent;
	const char *name;
};

void *component_state(const struct tree *tree, const struct component *component)
{
	const struct instance *instance = tree->instances.items;

	while (instance->component != component)
		instance++;
	return instance->state;
}

uint64_t inode_of_child(uint64_t parent_inode, const char *name)
{
	return hash_append(hash_append(parent_inode, "/", 1), name, strlen(name));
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

	return strncmp(path, place->parent->path, length) == 0 && path[length] == '/' &&
	       strcmp(path + length + 1, place->name) == 0;
}

struct node *node_find_child(const struct tree *tree, const struct node *parent, const char *name)
{
	return map_find(&tree->by_path, inode_of_child(parent->inode, name), is_at,
			&(struct place){ parent, name });
}

struct node *node_add(struct tree *tree, const struct node_type *type, const struct node *parent,
		      const char *name)
{
	size_t length = parent ? strlen(parent->path) + 1 + strlen(name) : 0;
	struct node *node = xzalloc(sizeof(*node) + length + 1);

	if (parent)
		stpcpy(stpcpy(stpcpy(node->path, parent->path), "/"), name);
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

const char *node_name_at(const struct node *node, unsigned depth, char name[static NAME_MAX + 1])
{
	const char *at = node->path;

	for (; depth && *at; depth--)
		at = strchrnul(at + 1, '/');
	at += *at == '/';
	*(char *)mempcpy(name, at, MIN(strcspn(at, "/"), NAME_MAX)) = '\0';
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
	op->demand.lease = answer ? 0 : op->demand.lease;
	return op_describe_directory(op, modified);
}

void child_set(struct child *child, const char *name, size_t length, mode_t type)
{
	*(char *)mempcpy(child->name, name, MIN(length, NAME_MAX)) = '\0';
	child->type = type;
}
