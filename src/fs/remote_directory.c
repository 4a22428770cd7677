#include "fs/remote_directory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "fs/file.h"
#include "fs/file_log.h"
#include "fs/neighbours.h"
#include "fs/prefetch.h"
#include "sandboxes/directory.h"
#include "vfs/row.h"

/* Only the owner may enter fs/, even with allow_other. */
#define TOP_MODE (S_IFDIR | 0500)
/* The most memory that one sandbox's open directories may hold. A sandbox could otherwise nest huge
 * directories, and find would keep them all open. */
#define OPEN_LISTINGS_LIMIT ((size_t)64 << 20)

/* Describes fs/ itself, and stands in for any directory whose attributes are not at hand. */
static struct file_info top_info(const struct tree *tree)
{
	return (struct file_info){ .mode = TOP_MODE, .modified = tree->mounted };
}

/* Enters the remote of the directory in @op, whose reader is about to ask @question. */
static int enter_remote(struct op *op, struct envd_query question)
{
	struct remote *remote = op->node->state;

	neighbours_note_question(op, remote, question);
	return remote_enter(remote, &op->demand);
}

/* Lends the node of the directory @name in that of @op, and counts a lookup of it. */
static struct node *share_node(const struct op *op, struct remote *remote, const char *name)
{
	struct node *node = node_share(op->tree, &remote_directory_type, op->node, name);

	if (!node->state)
		node->state = remote_ref(remote);
	return node;
}

/* Completes a lookup at once and without a lease. The kernel then asks for the attributes before it
 * goes on, and any waiting or failing happens in that call. */
static int enter_unchecked(struct op *op, struct remote *remote, const char *name)
{
	struct file_info info = top_info(op->tree);

	op->entry = entry_of_file(share_node(op, remote, name), &info, 0);
	return 0;
}

static int enter_top(struct op *op, const struct row *row)
{
	struct remotes *remotes = component_state(op->tree, row->data);
	char id[NAME_MAX + 1];
	struct remote *remote = remote_get(remotes, node_name_at(op->node, 1, id));

	enter_unchecked(op, remote, row->name);
	op->entry.name_lease = LONGEST_LEASE;
	remote_unref(remote);
	return 0;
}

/* A directory that has become a file gives ESTALE, as a node must never change its type. */
static int find_info(struct op *op, const char *path, struct file_info *info)
{
	struct found found;

	if (!*path) {
		*info = top_info(op->tree);
		return 0;
	}
	int answer = query_entry(op->node->state, path, LONG_AGO, &op->demand, &found);

	if (answer)
		return answer;
	*info = found.entry->info;
	return S_ISDIR(info->mode) ? 0 : ESTALE;
}

static int stat_directory(struct op *op)
{
	const char *path = path_in_sandbox(op->node);
	struct file_info info;
	int answer = enter_remote(op, STAT_OF(path));

	if (!answer)
		answer = find_info(op, path, &info);
	if (!answer)
		op->entry = entry_of_file(op->node, &info, op->demand.lease);
	return remote_report(op->node->state, answer, op->demand.now);
}

static bool is_utf8(const char *name)
{
	char repaired[NAME_MAX + 1];

	snprintf(repaired, sizeof(repaired), "%s", name);
	text_repair_utf8(repaired);
	return strcmp(repaired, name) == 0;
}

/* Writes the path in the sandbox that @op looks up. envd's calls can only name what is UTF-8. */
static int write_path(const struct op *op, char path[static PATH_MAX])
{
	if (!is_utf8(op->name))
		return EILSEQ;
	int length = snprintf(path, PATH_MAX, "%s/%s", path_in_sandbox(op->node), op->name);

	return length < PATH_MAX ? 0 : ENAMETOOLONG;
}

/* Returns 0 once the sandbox has told what is at @path. If nothing is, @found has no entry. */
static int find_entry(struct op *op, const char *path, struct found *found)
{
	struct remote *remote = op->node->state;
	int answer = enter_remote(op, STAT_OF(path));

	if (!answer && !op->demand.passive)
		answer = prefetch_note_lookup(remote, path, &op->demand);
	if (answer)
		return answer;
	answer = query_entry(remote, path, LONG_AGO, &op->demand, found);
	return answer == ENOENT ? 0 : answer;
}

/* A missing name goes to file_enter() too, as a file that is being followed can outlast
 * its name. */
static int enter_found(struct op *op, const char *path, const struct found *found)
{
	struct remote *remote = op->node->state;
	const struct file_entry *entry = found->entry;

	if (!entry || !S_ISDIR(entry->info.mode))
		return file_enter(op, remote, path, found);
	op->entry = entry_of_file(share_node(op, remote, op->name), &entry->info, op->demand.lease);
	return 0;
}

/* Answers a lookup whose search for the entry gave @answer, which is PENDING or an errno. A
 * directory that the kernel already knows is found all the same, because a failed lookup would cut
 * it off from the tree, along with whoever is in it. */
static int enter_if_known(struct op *op, int answer)
{
	if (answer == ENOENT || !node_find_child(op->tree, op->node, op->name))
		return answer;
	return enter_unchecked(op, op->node->state, op->name);
}

static int look_up(struct op *op)
{
	char path[PATH_MAX];
	struct found found = { 0 };
	int answer = write_path(op, path);

	if (answer)
		return answer;
	answer = find_entry(op, path, &found);
	if (answer)
		answer = enter_if_known(op, answer);
	else
		answer = enter_found(op, path, &found);
	return remote_report(op->node->state, answer, op->demand.now);
}

/* Lends a fresh listing of the directory in @op. */
static int find_listing(struct op *op, struct file_list **list)
{
	struct remote *remote = op->node->state;
	const char *path = path_in_sandbox(op->node);
	int answer = enter_remote(op, LISTING_OF(path));

	if (answer)
		return answer;
	prefetch_note_list(remote, path, &op->demand);
	struct query *query = query_use(remote, LISTING_OF(path));

	op->demand.strict = true;
	answer = query_demand(query, LONG_AGO, &op->demand);
	if (answer)
		return answer;
	*list = query->result.list;
	return *list ? 0 : ENOENT;
}

/* A listing's memory is divided among its references, so that none counts twice. */
static size_t memory_held_open(const struct tree *tree, const struct remote *remote)
{
	const struct directory *directory;
	size_t memory = 0;

	LIST_FOREACH (directory, &tree->open_directories, link) {
		if (directory->type != &remote_directory_type)
			continue;
		const struct file_list *list = directory->state;

		if (list && list->owner == remote)
			memory += list->memory / list->refs;
	}
	return memory;
}

/* The state of an open directory is a reference to the listing that it shows. */
static void drop_listing(struct directory *directory)
{
	file_list_unref(directory->state);
}

static int list_directory(struct op *op)
{
	struct remote *remote = op->node->state;
	struct file_list *list = NULL;
	int answer = find_listing(op, &list);

	if (answer)
		return remote_report(remote, answer, op->demand.now);
	if (memory_held_open(op->tree, remote) > OPEN_LISTINGS_LIMIT) {
		file_log(remote, path_in_sandbox(op->node), "is not opened",
			 "the open directories of this sandbox hold too much memory");
		return ENFILE;
	}
	drop_listing(op->directory);
	op->directory->state = file_list_ref(list);
	list->owner = remote;
	return remote_report(remote, 0, op->demand.now);
}

static bool next_child(const struct directory *directory, uint64_t *position, struct child *child)
{
	struct file_list *list = directory->state;

	list->was_read = true;
	if (*position >= list->count)
		return false;
	const struct file_entry *entry = &list->entries[*position];

	child_set(child, entry->name, strlen(entry->name), entry->info.mode & S_IFMT);
	(*position)++;
	return true;
}

static void release_node(struct node *node)
{
	remote_unref(node->state);
}

const struct node_type remote_directory_type = {
	.format = S_IFDIR,
	.is_foreign = true,
	.enter = enter_top,
	.stat = stat_directory,
	.lookup = look_up,
	.list = list_directory,
	.next = next_child,
	.unlist = drop_listing,
	.is_alive = is_of_a_listed_sandbox,
	.release = release_node,
};
