#include "vfs/root.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "records/live_files.h"
#include "sandboxes/gone_dir.h"
#include "sandboxes/readme.h"
#include "sandboxes/status.h"
#include "sandboxes/tables.h"
#include "sandboxes/view_dir.h"
#include "vfs/generated.h"

static int produce_events(struct tree *tree, const struct source *source, struct demand *demand,
			  struct content **content)
{
	(void)source;
	demand->strict = true;
	*content = cache_events(tree->cache);
	return cache_demand(tree->cache, demand);
}

static const struct generated files[] = {
	{ "README", .produce = readme_produce },
	{ "events", .produce = produce_events, .grows = true },
	{ "sandboxes.jsonl", .produce = tables_produce, .which = TABLE_JSONL },
	{ "sandboxes.tsv", .produce = tables_produce, .which = TABLE_TSV },
	{ "status.json", .produce = status_produce },
};

static int root_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
		     struct demand *demand, struct entry *entry)
{
	(void)member, (void)about_to_read, (void)demand;
	*entry = node_entry(node, DIRECTORY_MODE, tree->mounted, LONGEST_LEASE);
	/* For allow_root the kernel admits everyone and libfuse turns the others away, but it never
	 * hears of what the kernel has cached. */
	if (tree->config->allow_root)
		entry->mode &= ~(mode_t)(S_IRWXG | S_IRWXO);
	return 0;
}

static int root_lookup(struct tree *tree, struct node *node, const char *name,
		       struct demand *demand, struct entry *entry)
{
	struct generated live_file;

	(void)demand;
	if (strcmp(name, GONE_DIR_NAME) == 0)
		return gone_dir_enter(tree, node, entry);
	if (live_files_find(IN_ROOT, name, &live_file))
		return generated_enter(tree, node, &live_file, NULL, entry);
	for (const struct view *view = views; view < views + VIEW_COUNT; view++)
		if (strcmp(view->name, name) == 0)
			return view_dir_enter(tree, node, view, entry);
	for (const struct generated *file = files; file < files + COUNT_OF(files); file++)
		if (strcmp(file->name, name) == 0)
			return generated_enter(tree, node, file,
					       (struct memo *)node->state + (file - files), entry);
	return ENOENT;
}

static int root_open(struct tree *tree, struct node *node, struct demand *demand,
		     struct directory *directory)
{
	(void)tree, (void)node, (void)demand, (void)directory;
	return 0;
}

static bool root_next(const struct directory *directory, uint64_t *position, struct child *child)
{
	const uint64_t first_file = VIEW_COUNT + 1, at = (*position)++;

	(void)directory;
	if (at >= first_file + COUNT_OF(files))
		return false;
	const char *name = at < VIEW_COUNT   ? views[at].name
			   : at < first_file ? GONE_DIR_NAME
					     : files[at - first_file].name;

	child_set(child, name, strlen(name), at < first_file ? S_IFDIR : S_IFREG);
	return true;
}

static void root_release(struct node *node)
{
	struct memo *memos = node->state;

	for (size_t i = 0; i < COUNT_OF(files); i++)
		content_unref(memos[i].content);
	free(memos);
}

static const struct node_type root_type = {
	.stat = root_stat,
	.lookup = root_lookup,
	.open = root_open,
	.next = root_next,
	.release = root_release,
};

void root_add(struct tree *tree)
{
	nodes_add(&tree->nodes, &root_type, NULL, "")->state =
		xzalloc(COUNT_OF(files) * sizeof(struct memo));
}
