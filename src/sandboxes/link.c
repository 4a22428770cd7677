#include "sandboxes/link.h"

#include <stdio.h>
#include <string.h>

/* Prints the way to sandboxes/ from a directory @depth levels below the top of a view. */
static size_t print_way(char way[static PATH_MAX], unsigned depth)
{
	char *end = way;

	for (unsigned level = 0; level <= depth; level++)
		end = stpcpy(end, "../");
	return (size_t)(stpcpy(end, views[VIEW_ALL].name) - way);
}

static void print_target(const struct node *node, unsigned depth, char target[static PATH_MAX])
{
	size_t length = print_way(target, depth);

	snprintf(target + length, PATH_MAX - length, "/%s", node_name(node));
}

uint64_t link_inode_base(const struct view *view)
{
	char way[PATH_MAX];

	print_way(way, view->depth);
	return hash_string(way);
}

static struct entry entry_for(const struct node *node, unsigned depth,
			      const struct sandbox *sandbox, nanos lease)
{
	struct entry entry = node_entry(node, LINK_MODE, sandbox->started, lease);
	char target[PATH_MAX];

	print_target(node, depth, target);
	entry.node |= depth;
	entry.inode = hash_string(target);
	entry.size = strlen(target);
	return entry;
}

static int link_stat(struct tree *tree, struct node *node, unsigned depth, bool about_to_read,
		     struct demand *demand, struct entry *entry)
{
	struct sandbox *sandbox;
	int answer = cache_find(tree->cache, node_name(node), demand, &sandbox);

	(void)about_to_read;
	if (!answer)
		*entry = entry_for(node, depth, sandbox, demand->lease);
	return answer;
}

static int link_read(struct tree *tree, const struct node *node, unsigned depth,
		     struct demand *demand, char target[static PATH_MAX])
{
	(void)tree, (void)demand;
	print_target(node, depth, target);
	return 0;
}

static const struct node_type link_type = {
	.stat = link_stat,
	.read_link = link_read,
	.is_alive = node_names_a_sandbox,
};

/* The node is in no one directory, so it is filed under "//ID", which is no file's path. */
struct entry link_enter(struct tree *tree, const struct view *view, const struct sandbox *sandbox,
			nanos lease)
{
	const struct node *root = nodes_find(&tree->nodes, ROOT_NODE);
	char name[1 + NAME_MAX + 1];

	snprintf(name, sizeof(name), "/%s", sandbox->id);
	return entry_for(nodes_share(&tree->nodes, &link_type, root, name), view->depth, sandbox,
			 lease);
}
