#include "sandboxes/gone_dir.h"

#include <errno.h>
#include <string.h>

#include "records/live_files.h"
#include "sandboxes/field_files.h"

/* The mtime of gone/ moves with its names, and asking for it never waits. */
#define TOP_LEASE SECOND

/* Of a sandbox that we did not see end, we know only these. */
static const char *const recalled_files[] = { "sandboxID", "state" };

static bool is_recalled(struct tree *tree, const char *id)
{
	return !listing_find(cache_gone_listing(tree->cache), id);
}

static const char *field_name(bool recalled, uint64_t index)
{
	if (!recalled)
		return field_files_name(index);
	return index < COUNT_OF(recalled_files) ? recalled_files[index] : NULL;
}

static bool has_field(bool recalled, const char *name)
{
	const char *field;

	for (uint64_t i = 0; (field = field_name(recalled, i)); i++)
		if (strcmp(field, name) == 0)
			return true;
	return false;
}

static struct entry ended_entry(const struct node *node, const struct sandbox *sandbox, nanos lease)
{
	return node_entry(node, DIRECTORY_MODE, sandbox_changed(sandbox, "state"), lease);
}

/* What has ended does not change, so nothing in the directory waits for the listing. */
static struct sandbox *find_ended(struct tree *tree, const char *id, struct demand *demand)
{
	demand->lease = MIN(demand->lease, MAX(tree->config->ttl, SHORTEST_LEASE));
	return cache_find_gone(tree->cache, id);
}

static int ended_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
		      struct demand *demand, struct entry *entry)
{
	const struct sandbox *sandbox = find_ended(tree, node_name(node), demand);

	(void)member, (void)about_to_read;
	if (!sandbox)
		return ENOENT;
	*entry = ended_entry(node, sandbox, demand->lease);
	return 0;
}

static int ended_lookup(struct tree *tree, struct node *node, const char *name,
			struct demand *demand, struct entry *entry)
{
	struct sandbox *sandbox = find_ended(tree, node_name(node), demand);
	struct generated live_file;

	if (sandbox && live_files_find(IN_GONE, name, &live_file))
		return generated_enter(tree, node, &live_file, NULL, entry);
	if (!sandbox || !has_field(is_recalled(tree, sandbox->id), name))
		return ENOENT;
	*entry = field_files_enter(tree, node, sandbox, (unsigned)field_files_member(name));
	entry->name_lease = demand->lease;
	return 0;
}

static int ended_open(struct tree *tree, struct node *node, struct demand *demand,
		      struct directory *directory)
{
	directory->recalled = is_recalled(tree, node_name(node));
	return find_ended(tree, node_name(node), demand) ? 0 : ENOENT;
}

static bool ended_next(const struct directory *directory, uint64_t *position, struct child *child)
{
	uint64_t live = live_files_listed(directory->config, IN_GONE), at = (*position)++;
	const char *name = at < live ? live_files_name(IN_GONE, at)
				     : field_name(directory->recalled, at - live);

	if (name)
		child_set(child, name, strlen(name), S_IFREG);
	return name != NULL;
}

static bool ended_is_alive(struct tree *tree, const struct node *node)
{
	return cache_find_gone(tree->cache, node_name(node)) != NULL;
}

static const struct node_type ended_type = {
	.stat = ended_stat,
	.lookup = ended_lookup,
	.open = ended_open,
	.next = ended_next,
	.is_alive = ended_is_alive,
};

static struct entry top_entry(struct tree *tree, const struct node *node)
{
	return node_entry(node, DIRECTORY_MODE, cache_gone_listing(tree->cache)->modified,
			  TOP_LEASE);
}

static int top_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
		    struct demand *demand, struct entry *entry)
{
	(void)member, (void)about_to_read, (void)demand;
	*entry = top_entry(tree, node);
	return 0;
}

static int top_lookup(struct tree *tree, struct node *node, const char *id, struct demand *demand,
		      struct entry *entry)
{
	int answer =
		sandbox_id_is_usable(id) ? cache_discover_gone(tree->cache, id, demand) : ENOENT;
	const struct sandbox *sandbox = find_ended(tree, id, demand);

	/* A sandbox that has ended hardly ever returns, so it does not wait for the refresh. */
	if (!sandbox)
		return answer ? answer : ENOENT;
	*entry = ended_entry(nodes_share(&tree->nodes, &ended_type, node, id), sandbox,
			     demand->lease);
	return 0;
}

static int top_open(struct tree *tree, struct node *node, struct demand *demand,
		    struct directory *directory)
{
	demand->strict = true;
	int answer = cache_demand(tree->cache, demand);

	if (answer)
		return answer;
	group_set(&directory->group,
		  indexes_get(node->state, &views[VIEW_ALL], cache_gone_listing(tree->cache)), "");
	return 0;
}

static bool top_next(const struct directory *directory, uint64_t *position, struct child *child)
{
	struct span name;

	if (!group_next(&directory->group, position, &name))
		return false;
	child_set(child, name.data, name.size, S_IFDIR);
	return true;
}

static void top_release(struct node *node)
{
	indexes_free(node->state);
}

static const struct node_type top_type = {
	.stat = top_stat,
	.lookup = top_lookup,
	.open = top_open,
	.next = top_next,
	.release = top_release,
};

int gone_dir_enter(struct tree *tree, const struct node *root, struct entry *entry)
{
	struct node *node = nodes_share(&tree->nodes, &top_type, root, GONE_DIR_NAME);

	if (!node->state)
		node->state = indexes_new();
	*entry = top_entry(tree, node);
	entry->name_lease = LONGEST_LEASE;
	return 0;
}
