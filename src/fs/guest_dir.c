#include "fs/guest_dir.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "fleet/component.h"
#include "fs/guest_file.h"
#include "sandboxes/directory.h"

/* Only the owner may enter, even with allow_other. */
#define TOP_MODE (S_IFDIR | 0500)
/* A sandbox could nest huge directories, for a walk to hold them all open. */
#define PINNED_LIMIT ((size_t)64 << 20)

static const struct node_type guest_dir_type;

static struct node *share(struct tree *tree, const struct node *parent, const char *name)
{
	struct node *node = node_share(tree, &guest_dir_type, parent, name);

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
static int guest_dir_stat(struct op *op)
{
	struct guest_path where = guest_node_use(op->tree, op->node)->where;
	const struct envd_entry top = { .mode = TOP_MODE, .modified = op->tree->mounted };
	struct guest_entry found = { .entry = &top };
	int answer = guests_find(guests_of(op), where, &op->demand, &found);

	guest_note_read(op, where, false);
	if (answer || !S_ISDIR(found.entry->mode))
		return answer ? answer : ESTALE;
	op->entry = directory_entry(op->node, found.entry, op->demand.lease);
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

static int guest_dir_lookup(struct op *op)
{
	const struct guest_node *state = guest_node_use(op->tree, op->node);
	char path[PATH_MAX];
	struct guest_path where = { state->where.id, path };
	struct guest_entry found;
	int answer = join(path, state->where.path, op->name);

	if (answer)
		return answer;
	answer = guests_find(guests_of(op), where, &op->demand, &found);
	guest_note_read(op, where, false);
	if (!answer && !S_ISDIR(found.entry->mode))
		return guest_file_enter(op, where, &found);
	/* A op->directory that we know is found at once, and its stat() waits or fails. A failed
	 * lookup would cut it off from the op->tree, along with whoever is in it. */
	if (answer == ENOENT || (answer && !node_find_child(op->tree, op->node, op->name)))
		return answer;
	const struct node *child = share(op->tree, op->node, op->name);

	op->entry = answer ? unchecked_entry(op->tree, child)
			   : directory_entry(child, found.entry, op->demand.lease);
	return 0;
}

static void guest_dir_close(struct directory *directory)
{
	envd_listing_unref(directory->state);
}

static size_t pinned_memory(const struct tree *tree)
{
	const struct directory *open;
	size_t memory = 0;

	LIST_FOREACH (open, &tree->open_directories, link)
		memory += open->type == &guest_dir_type && open->state
				  ? ((struct envd_listing *)open->state)->memory
				  : 0;
	return memory;
}

static int guest_dir_open(struct op *op)
{
	struct envd_listing *listing;

	op->demand.strict = true;
	int answer = guests_list(guests_of(op), guest_node_use(op->tree, op->node)->where,
				 &op->demand, &listing);

	if (answer || pinned_memory(op->tree) > PINNED_LIMIT)
		return answer ? answer : ENFILE;
	guest_dir_close(op->directory);
	op->directory->state = envd_listing_ref(listing);
	return 0;
}

static bool guest_dir_next(const struct directory *directory, uint64_t *position,
			   struct child *child)
{
	if (*position >= ((struct envd_listing *)directory->state)->count)
		return false;
	const struct envd_entry *entry =
		&((struct envd_listing *)directory->state)->entries[(*position)++];

	child_set(child, entry->name, strlen(entry->name), entry->mode & S_IFMT);
	return true;
}

/* It never waits; stat() does. */
static int guest_dir_enter(struct op *op, const struct row *row)
{
	op->entry = unchecked_entry(op->tree, share(op->tree, op->node, row->name));
	op->entry.name_lease = LONGEST_LEASE;
	return 0;
}

static const struct node_type guest_dir_type = {
	.format = S_IFDIR,
	.enter = guest_dir_enter,
	.stat = guest_dir_stat,
	.lookup = guest_dir_lookup,
	.list = guest_dir_open,
	.next = guest_dir_next,
	.unlist = guest_dir_close,
	.is_alive = guest_node_is_alive,
	.release = guest_node_release,
};

static void start(void *state, struct tree *tree)
{
	static const struct row rows[] = { { "fs", &guest_dir_type, .flags = ROW_UNLISTED },
					   { 0 } };
	struct fs *fs = state;

	guests_init(&fs->guests, fleet_of(tree));
	TAILQ_INIT(&fs->nodes.by_use);
	if (tree->config->files)
		rows_add(tree, &sandbox_directory_type, rows);
}

static void stop(void *fs)
{
	guests_destroy(&((struct fs *)fs)->guests);
}

static void prepare(void *fs, nanos now)
{
	guests_prepare(&((struct fs *)fs)->guests, now);
}

static nanos run(void *fs, nanos now)
{
	guests_run(&((struct fs *)fs)->guests, now);
	return FOREVER;
}

const struct component fs_component = { sizeof(struct fs), start, stop, prepare, .run = run };
