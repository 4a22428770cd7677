#include "fs/guest_dir.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "fs/guest_file.h"
#include "fs/guest_node.h"
#include "fs/guest_readahead.h"

/* Only the owner may enter, even with allow_other. */
#define TOP_MODE (S_IFDIR | 0500)
/* A sandbox could nest huge directories, for a walk to hold them all open. */
#define PINNED_LIMIT ((size_t)64 << 20)

static const struct node_type guest_dir_type;

static struct node *share(struct tree *tree, const struct node *parent, const char *name)
{
	struct node *node = nodes_share(&tree->nodes, &guest_dir_type, parent, name);

	if (!node->state)
		guest_node_attach(tree, node, parent, 0);
	return node;
}

/* Without a lease, so the kernel asks for the true attributes before it goes on. */
static struct entry unchecked_entry(const struct tree *tree, const struct node *node)
{
	return guest_node_entry(node, TOP_MODE, tree->mounted, 0);
}

static struct entry directory_entry(const struct node *node, const struct envd_entry *told,
				    nanos lease)
{
	struct entry entry = guest_node_entry(node, told->mode, told->modified, lease);

	entry.size = told->size;
	return entry;
}

/* The kernel would take a change of a node's type for a broken file system. */
static int guest_dir_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
			  struct demand *demand, struct entry *entry)
{
	struct guest_path where = guest_node_use(tree, node)->where;
	const struct envd_entry top = { .mode = TOP_MODE, .modified = tree->mounted };
	struct guest_entry found = { .entry = &top };
	int answer = cache_guest_find(tree->cache, where, demand, &found);

	(void)member, (void)about_to_read;
	guest_readahead_note(tree, where, false, demand);
	if (answer || !S_ISDIR(found.entry->mode))
		return answer ? answer : ESTALE;
	*entry = directory_entry(node, found.entry, demand->lease);
	return 0;
}

/* envd's RPCs can only name what is UTF-8. */
static int join(char path[static PATH_MAX], const char *directory, const char *name)
{
	char repaired[NAME_MAX + 1];

	snprintf(repaired, sizeof(repaired), "%s", name);
	text_repair_utf8(repaired);
	if (strcmp(repaired, name) != 0)
		return EILSEQ;
	return snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX ? 0 : ENAMETOOLONG;
}

static int guest_dir_lookup(struct tree *tree, struct node *node, const char *name,
			    struct demand *demand, struct entry *entry)
{
	const struct guest_node *state = guest_node_use(tree, node);
	char path[PATH_MAX];
	struct guest_path where = { state->where.id, path };
	struct guest_entry found;
	int answer = join(path, state->where.path, name);

	if (answer)
		return answer;
	answer = cache_guest_find(tree->cache, where, demand, &found);
	guest_readahead_note(tree, where, false, demand);
	if (!answer && !S_ISDIR(found.entry->mode))
		return guest_file_enter(tree, node, where, &found, demand, entry);
	/* A directory that we know is found at once, and its stat() waits or fails. A failed lookup
	 * would cut it off from the tree, along with whoever is in it. */
	if (answer == ENOENT || (answer && !nodes_find_child(&tree->nodes, node, name)))
		return answer;
	const struct node *child = share(tree, node, name);

	*entry = answer ? unchecked_entry(tree, child)
			: directory_entry(child, found.entry, demand->lease);
	return 0;
}

static void guest_dir_close(struct directory *directory)
{
	envd_listing_unref(directory->listing);
}

static size_t pinned_memory(const struct tree *tree)
{
	const struct directory *open;
	size_t memory = 0;

	LIST_FOREACH (open, &tree->open_directories, link)
		memory += open->listing ? open->listing->memory : 0;
	return memory;
}

static int guest_dir_open(struct tree *tree, struct node *node, struct demand *demand,
			  struct directory *directory)
{
	struct envd_listing *listing;

	demand->strict = true;
	int answer =
		cache_guest_list(tree->cache, guest_node_use(tree, node)->where, demand, &listing);

	if (answer || pinned_memory(tree) > PINNED_LIMIT)
		return answer ? answer : ENFILE;
	guest_dir_close(directory);
	directory->listing = envd_listing_ref(listing);
	return 0;
}

static bool guest_dir_next(const struct directory *directory, uint64_t *position,
			   struct child *child)
{
	if (*position >= directory->listing->count)
		return false;
	const struct envd_entry *entry = &directory->listing->entries[(*position)++];

	child_set(child, entry->name, strlen(entry->name), entry->mode & S_IFMT);
	return true;
}

static const struct node_type guest_dir_type = {
	.stat = guest_dir_stat,
	.lookup = guest_dir_lookup,
	.open = guest_dir_open,
	.next = guest_dir_next,
	.close = guest_dir_close,
	.is_alive = guest_node_is_alive,
	.release = guest_node_release,
};

int guest_dir_enter(struct tree *tree, const struct node *parent, struct entry *entry)
{
	*entry = unchecked_entry(tree, share(tree, parent, GUEST_DIR_NAME));
	entry->name_lease = LONGEST_LEASE;
	return 0;
}
