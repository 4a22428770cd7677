#include "sandboxes/sandbox_dir.h"

#include <errno.h>
#include <string.h>

#include "ctl/file.h"
#include "fs/guest_dir.h"
#include "records/live_files.h"
#include "sandboxes/field_files.h"

static int sandbox_dir_lookup(struct tree *tree, struct node *node, const char *name,
			      struct demand *demand, struct entry *entry)
{
	int member = field_files_member(name);
	struct generated live_file;
	struct sandbox *sandbox;

	if (tree->config->ctl && strcmp(name, CTL_NAME) == 0)
		return ctl_enter(tree, node, entry);
	if (tree->config->files && strcmp(name, GUEST_DIR_NAME) == 0)
		return guest_dir_enter(tree, node, entry);
	if (member < 0 && !live_files_find(IN_SANDBOX, name, &live_file))
		return ENOENT;
	/* A file's lease lasts the whole ttl. Its directory's lease is shorter, and is what
	 * triggers the early refresh. */
	demand->covered = true;
	int answer = cache_find(tree->cache, node_name(node), demand, &sandbox);

	if (member < 0 && sandbox && (!answer || answer == PENDING))
		return generated_enter(tree, node, &live_file, NULL, entry);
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
	uint64_t first_live = directory->config->ctl ? 1 : 0, at = (*position)++;
	uint64_t first_field = first_live + live_files_listed(directory->config, IN_SANDBOX);
	const char *name = at < first_live    ? CTL_NAME
			   : at < first_field ? live_files_name(IN_SANDBOX, at - first_live)
					      : field_files_name(at - first_field);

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
