#include "sandboxes/view_dir.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sandboxes/link.h"
#include "sandboxes/sandbox_dir.h"

/* The mtime of a view's top moves with the listing, and asking for it never waits. */
#define TOP_LEASE SECOND

static const struct node_type view_dir_type;

static struct index *index_of(struct tree *tree, const struct view *view)
{
	return indexes_get(tree->indexes, view, cache_listing(tree->cache));
}

/* "user/alice" for /by-metadata/user/alice. */
static const char *path_in_view(const struct node *node)
{
	const char *path = node->path + 1 + strlen(node->view->name);

	return *path ? path + 1 : path;
}

static unsigned depth_in_view(const struct node *node)
{
	unsigned depth = 0;

	for (const char *at = node->path + 1; *at; at++)
		depth += *at == '/';
	return depth;
}

static bool is_alive(struct tree *tree, const struct node *node)
{
	const char *path = path_in_view(node);

	return !*path || index_has(index_of(tree, node->view), path, true);
}

/* As cache_demand(), for the directory @path of @view. */
static int demand_directory(struct tree *tree, const struct view *view, const char *path,
			    struct demand *demand)
{
	demand->running_only = view->of_running && strcmp(path, view->of_running) == 0;
	return cache_demand(tree->cache, demand);
}

static bool has_child(struct tree *tree, const struct node *node, const char *name, bool directory)
{
	const char *parent = path_in_view(node);
	char *path = xformat("%s%s%s", parent, *parent ? "/" : "", name);
	bool found = index_has(index_of(tree, node->view), path, directory);

	free(path);
	return found;
}

static struct node *share_directory(struct tree *tree, const struct node *parent, const char *name,
				    const struct view *view)
{
	struct node *node = nodes_share(&tree->nodes, &view_dir_type, parent, name);

	node->view = view;
	return node;
}

static int lookup_sandbox(struct tree *tree, struct node *node, const char *id,
			  struct demand *demand, struct entry *entry)
{
	struct sandbox *sandbox;

	if (!sandbox_id_is_usable(id))
		return ENOENT;
	if (node->view == &views[VIEW_ALL])
		return sandbox_dir_enter(tree, node, id, demand, entry);
	/* Most walks skip links, and need not pay for their nodes. */
	if (demand->passive)
		return PENDING;
	int answer = cache_discover(tree->cache, id, demand, &sandbox);

	if (answer || !has_child(tree, node, id, false))
		return answer ? answer : ENOENT;
	*entry = link_enter(tree, node->view, sandbox, demand->lease);
	return 0;
}

static struct entry directory_entry(const struct tree *tree, const struct node *node, nanos lease)
{
	return node_entry(node, DIRECTORY_MODE, cache_listing(tree->cache)->modified, lease);
}

/* As with a sandbox's directory, one that we know is looked up at once; its stat() waits. */
static int view_dir_lookup(struct tree *tree, struct node *node, const char *name,
			   struct demand *demand, struct entry *entry)
{
	if (depth_in_view(node) == node->view->depth)
		return lookup_sandbox(tree, node, name, demand, entry);
	int answer = demand_directory(tree, node->view, name, demand);

	if (!has_child(tree, node, name, true))
		return answer ? answer : ENOENT;
	*entry = directory_entry(tree, share_directory(tree, node, name, node->view),
				 answer ? 0 : demand->lease);
	return 0;
}

static int view_dir_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
			 struct demand *demand, struct entry *entry)
{
	bool top = !*path_in_view(node);
	int answer = top ? 0 : demand_directory(tree, node->view, path_in_view(node), demand);

	(void)member, (void)about_to_read;
	if (answer == PENDING || !is_alive(tree, node))
		return answer ? answer : ENOENT;
	*entry = directory_entry(tree, node, top ? TOP_LEASE : demand->lease);
	return 0;
}

static int view_dir_open(struct tree *tree, struct node *node, struct demand *demand,
			 struct directory *directory)
{
	demand->strict = true;
	int answer = demand_directory(tree, node->view, path_in_view(node), demand);

	if (answer || !is_alive(tree, node))
		return answer ? answer : ENOENT;
	group_set(&directory->group, index_of(tree, node->view), path_in_view(node));
	directory->child_type =
		directory->group.of_sandboxes && node->view->depth ? S_IFLNK : S_IFDIR;
	if (directory->child_type == S_IFLNK)
		directory->child_inode_base = link_inode_base(node->view);
	return 0;
}

static bool view_dir_next(const struct directory *directory, uint64_t *position,
			  struct child *child)
{
	struct span name;

	if (!group_next(&directory->group, position, &name))
		return false;
	child_set(child, name.data, name.size, directory->child_type);
	return true;
}

static const struct node_type view_dir_type = {
	.stat = view_dir_stat,
	.lookup = view_dir_lookup,
	.open = view_dir_open,
	.next = view_dir_next,
	.is_alive = is_alive,
};

int view_dir_enter(struct tree *tree, const struct node *root, const struct view *view,
		   struct entry *entry)
{
	*entry = directory_entry(tree, share_directory(tree, root, view->name, view), TOP_LEASE);
	entry->name_lease = LONGEST_LEASE;
	return 0;
}
