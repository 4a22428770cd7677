#include "tree/sandbox_dir.h"

#include <errno.h>
#include <string.h>

#include "tree/field_files.h"
#include "tree/generated.h"
#include "tree/view_dir.h"

static int produce_live(struct tree *tree, const struct source *source, struct demand *demand,
			struct content **content)
{
	struct live *live = &tree->cache->live;
	enum live_kind kind = (enum live_kind)source->file->which;
	int answer = live_demand(live, kind, source->sandbox_id, demand, content);

	if (source->following)
		live_note_followed(live, kind, source->sandbox_id);
	else
		readahead_note_read(&tree->readahead, live, view_dir_index(tree, &views[VIEW_ALL]),
				    kind, source->sandbox_id, demand);
	return answer;
}

/* Each costs a request, so they are opened by name and never listed: walking the tree is free. */
static const struct generated live_files[] = {
	{ "detail.json", produce_live, LIVE_DETAIL, .grows = false },
	{ "logs", produce_live, LIVE_LOGS, .grows = true },
	{ "metrics.json", produce_live, LIVE_METRICS_LATEST, .grows = false },
	{ "metrics.tsv", produce_live, LIVE_METRICS_HISTORY, .grows = false },
};

static const struct generated *find_live_file(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(live_files); i++)
		if (strcmp(live_files[i].name, name) == 0)
			return &live_files[i];
	return NULL;
}

static int sandbox_dir_lookup(struct tree *tree, struct node *node, const char *name,
			      struct demand *demand, struct entry *entry)
{
	int member = field_files_member(name);
	const struct generated *live_file = member < 0 ? find_live_file(name) : NULL;
	struct sandbox *sandbox;

	if (member < 0 && !live_file)
		return ENOENT;
	/* By the directory's attributes, which every path through it needs. */
	demand->covered = true;
	int answer = cache_find(tree->cache, node_name(node), demand, &sandbox);

	if (live_file && sandbox && (!answer || answer == PENDING))
		return generated_enter(tree, node, live_file, entry);
	if (answer)
		return answer;
	*entry = field_files_enter(tree, node, sandbox, (unsigned)member);
	entry->name_lease = demand->lease;
	if (demand->passive)
		node->leased_until = demand->now + demand->lease;
	return 0;
}

/* In an outage it still answers, or a shell would lose its working directory. */
static int sandbox_dir_stat(struct tree *tree, struct node *node, unsigned member,
			    bool about_to_read, struct demand *demand, struct entry *entry)
{
	struct sandbox *sandbox;
	int answer = cache_find(tree->cache, node_name(node), demand, &sandbox);

	(void)member, (void)about_to_read;
	if (answer == PENDING || !sandbox)
		return answer;
	*entry = node_entry(node, DIRECTORY_MODE, sandbox->started, demand->lease);
	return 0;
}

static int sandbox_dir_open(struct tree *tree, struct node *node, struct demand *demand,
			    struct directory *directory)
{
	struct sandbox *sandbox;
	/* With less of the lease left, each file would soon be looked up on its own. */
	bool leased = demand->now + SHORTEST_LEASE / 10 < node->leased_until;

	directory->caching = leased ? CACHE_ALL : CACHE_ANEW;
	return cache_find(tree->cache, node_name(node), demand, &sandbox);
}

static bool sandbox_dir_next(const struct directory *directory, uint64_t *position,
			     struct child *child)
{
	const char *name = field_files_name((*position)++);

	(void)directory;
	if (name)
		child_set(child, name, strlen(name), S_IFREG);
	return name != NULL;
}

static const struct node_type sandbox_dir_type = {
	.stat = sandbox_dir_stat,
	.lookup = sandbox_dir_lookup,
	.open = sandbox_dir_open,
	.next = sandbox_dir_next,
	.is_alive = node_names_a_sandbox,
};

/* A second reader of a name that is being looked up cannot even be killed. So a sandbox that we
 * know is found at once, however old the listing is, but without a lease: the kernel then asks for
 * its attributes before going in, and the waiting happens there. */
int sandbox_dir_enter(struct tree *tree, const struct node *parent, const char *id,
		      struct demand *demand, struct entry *entry)
{
	struct sandbox *sandbox;
	int answer = cache_discover(tree->cache, id, demand, &sandbox);

	if (!sandbox)
		return answer;
	*entry = node_entry(nodes_share(&tree->nodes, &sandbox_dir_type, parent, id),
			    DIRECTORY_MODE, sandbox->started, answer ? 0 : demand->lease);
	return 0;
}
