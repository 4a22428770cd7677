#include "vfs/node.h"

#include <stdlib.h>
#include <string.h>

struct place {
	const struct node *parent;
	const char *name;
};

uint64_t inode_of_child(uint64_t parent_inode, const char *name)
{
	return hash_append(hash_append(parent_inode, "/", 1), name, strlen(name));
}

struct node *nodes_find(const struct nodes *nodes, node_id id)
{
	return map_find(&nodes->by_serial, id >> MEMBER_BITS, NULL, NULL);
}

static bool is_at(const void *item, const void *key)
{
	const char *path = ((const struct node *)item)->path;
	const struct place *place = key;
	size_t length = strlen(place->parent->path);

	return strncmp(path, place->parent->path, length) == 0 && path[length] == '/' &&
	       strcmp(path + length + 1, place->name) == 0;
}

struct node *nodes_find_child(const struct nodes *nodes, const struct node *parent,
			      const char *name)
{
	return map_find(&nodes->by_path, inode_of_child(parent->inode, name), is_at,
			&(struct place){ parent, name });
}

struct node *nodes_add(struct nodes *nodes, const struct node_type *type, const struct node *parent,
		       const char *name)
{
	size_t length = parent ? strlen(parent->path) + 1 + strlen(name) : 0;
	struct node *node = xzalloc(sizeof(*node) + length + 1);

	if (parent)
		stpcpy(stpcpy(stpcpy(node->path, parent->path), "/"), name);
	node->type = type;
	node->serial = nodes->serials++;
	node->inode = hash_string(node->path);
	node->lookups = 1;
	map_add(&nodes->by_serial, node->serial, node);
	return node;
}

struct node *nodes_share(struct nodes *nodes, const struct node_type *type,
			 const struct node *parent, const char *name)
{
	struct node *node = nodes_find_child(nodes, parent, name);

	if (node) {
		node->lookups++;
		return node;
	}
	node = nodes_add(nodes, type, parent, name);
	map_add(&nodes->by_path, node->inode, node);
	return node;
}

void nodes_retire(struct nodes *nodes, struct node *node)
{
	map_remove(&nodes->by_path, node->inode, node);
}

static void node_free(struct node *node)
{
	if (node->type->release)
		node->type->release(node);
	free(node);
}

void nodes_drop(struct nodes *nodes, struct node *node)
{
	nodes_retire(nodes, node);
	map_remove(&nodes->by_serial, node->serial, node);
	node_free(node);
}

void nodes_destroy(struct nodes *nodes)
{
	struct node *node;

	MAP_FOREACH (node, &nodes->by_serial)
		node_free(node);
	map_free(&nodes->by_serial);
	map_free(&nodes->by_path);
}

const char *node_name(const struct node *node)
{
	const char *slash = strrchr(node->path, '/');

	return slash ? slash + 1 : node->path;
}

bool node_names_a_sandbox(struct tree *tree, const struct node *node)
{
	return cache_has(tree->cache, node_name(node));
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

void child_set(struct child *child, const char *name, size_t length, mode_t type)
{
	*(char *)mempcpy(child->name, name, MIN(length, NAME_MAX)) = '\0';
	child->type = type;
}
