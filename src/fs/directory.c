#include "fs/directory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "fleet/component.h"
#include "fs/file.h"
#include "sandboxes/directory.h"
#include "vfs/row.h"

/* Only the owner may enter, even with allow_other. */
#define TOP_MODE (S_IFDIR | 0500)
/* For each sandbox, which could nest huge directories for find to hold them all open. */
#define OPEN_LISTINGS_LIMIT ((size_t)64 << 20)

static const struct node_type directory_type;

/* Enters the remote of the directory in @op, whose reader is about to make @call for @path. */
static int enter_remote(struct op *op, enum envd_call call, const char *path)
{
	prefetch_note_sandbox(op, op->node->state, (struct envd_query){ call, .path = path });
	return remote_enter(op->node->state, &op->demand);
}

/* Without @info the entry has no lease, so the kernel asks for the attributes before it goes on. */
static int share_node(struct op *op, const char *name, const struct file_info *info)
{
	struct node *node = node_share(op->tree, &directory_type, op->node, name);
	const struct file_info unknown = { TOP_MODE, .modified = op->tree->mounted };
	char id[NAME_MAX + 1];

	if (!node->state)
		node->state = remote_get(component_state(op->tree, &fs_component),
					 node_name_at(node, 1, id));
	op->entry = entry_of_file(node, info ? info : &unknown, info ? op->demand.lease : 0);
	return 0;
}

static int directory_enter(struct op *op, const struct row *row)
{
	share_node(op, row->name, NULL);
	op->entry.name_lease = LONGEST_LEASE;
	return 0;
}

/* A directory that has become a file gives ESTALE, as a node must never change its type. */
static int directory_stat(struct op *op)
{
	struct remote *remote = op->node->state;
	const char *path = path_in_sandbox(op->node);
	const struct file_entry top = { .info = { TOP_MODE, .modified = op->tree->mounted } };
	struct found found = { .entry = &top };
	int answer = enter_remote(op, ENVD_STAT, path);

	if (!answer && *path)
		answer = query_entry(remote, path, LONG_AGO, &op->demand, &found);
	if (!answer && !S_ISDIR(found.entry->info.mode))
		answer = ESTALE;
	if (!answer)
		op->entry = entry_of_file(op->node, &found.entry->info, op->demand.lease);
	return remote_report(remote, answer, op->demand.now);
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

static int directory_lookup(struct op *op)
{
	struct remote *remote = op->node->state;
	char path[PATH_MAX];
	struct found found;
	int answer = join(path, path_in_sandbox(op->node), op->name);

	if (answer)
		return answer;
	answer = enter_remote(op, ENVD_STAT, path);
	if (!answer && !op->demand.passive)
		answer = prefetch_note_lookup(remote, path, &op->demand);
	if (!answer)
		answer = query_entry(remote, path, LONG_AGO, &op->demand, &found);
	if (!answer && S_ISDIR(found.entry->info.mode))
		answer = share_node(op, op->name, &found.entry->info);
	else if (!answer)
		answer = file_enter(op, remote, path, &found);
	/* A directory that we know is found at once, and its stat() waits or fails. A failed lookup
	 * would cut it off from the tree, along with whoever is in it. */
	else if (answer != ENOENT && node_find_child(op->tree, op->node, op->name))
		answer = share_node(op, op->name, NULL);
	return remote_report(remote, answer, op->demand.now);
}

static void directory_unlist(struct directory *directory)
{
	file_list_unref(directory->state);
}

/* A listing's memory is divided among its references, so that none counts twice. */
static size_t memory_held_open(const struct tree *tree, const struct remote *remote)
{
	const struct directory *open;
	size_t memory = 0;

	LIST_FOREACH (open, &tree->open_directories, link) {
		const struct file_list *list = open->type == &directory_type ? open->state : NULL;

		memory += list && list->owner == remote ? list->memory / list->refs : 0;
	}
	return memory;
}

static int directory_list(struct op *op)
{
	struct remote *remote = op->node->state;
	const char *path = path_in_sandbox(op->node);
	int answer = enter_remote(op, ENVD_LIST, path);

	if (answer)
		return remote_report(remote, answer, op->demand.now);
	prefetch_note_list(remote, path, &op->demand);
	struct query *query = query_use(remote, LISTING_OF(path));

	op->demand.strict = true;
	answer = query_demand(query, LONG_AGO, &op->demand);
	if (answer || !query->result.list)
		return remote_report(remote, answer ? answer : ENOENT, op->demand.now);
	if (memory_held_open(op->tree, remote) > OPEN_LISTINGS_LIMIT)
		return ENFILE;
	directory_unlist(op->directory);
	op->directory->state = file_list_ref(query->result.list);
	query->result.list->owner = remote;
	return remote_report(remote, 0, op->demand.now);
}

static bool directory_next(const struct directory *directory, uint64_t *position,
			   struct child *child)
{
	struct file_list *list = directory->state;

	list->was_read = true;
	if (*position >= list->count)
		return false;
	const struct file_entry *entry = &list->entries[(*position)++];

	child_set(child, entry->name, strlen(entry->name), entry->info.mode & S_IFMT);
	return true;
}

static void directory_release(struct node *node)
{
	remote_unref(node->state);
}

static const struct node_type directory_type = {
	.format = S_IFDIR,
	.is_foreign = true,
	.enter = directory_enter,
	.stat = directory_stat,
	.lookup = directory_lookup,
	.list = directory_list,
	.next = directory_next,
	.unlist = directory_unlist,
	.is_alive = is_of_a_listed_sandbox,
	.release = directory_release,
};

/* ENOENT would tell a script that the file it looks for is not in the sandbox. */
static int refuse_entry(struct op *op, const struct row *row)
{
	log_debug("%s/%s is refused, because this mount lacks the option files", op->node->path,
		  row->name);
	return EOPNOTSUPP;
}

static const struct node_type disabled_type = { .format = S_IFDIR, .enter = refuse_entry };

static const struct row enabled_rows[] = {
	{ .name = "fs", .type = &directory_type, .flags = ROW_UNLISTED },
	{ 0 },
};

static const struct row disabled_rows[] = {
	{ .name = "fs", .type = &disabled_type, .flags = ROW_UNLISTED },
	{ 0 },
};

static void start(void *state, struct tree *tree)
{
	struct remotes *remotes = state;

	remotes->fleet = fleet_of(tree);
	health_add(&tree->cache.health, &remotes->activity);
	rows_add(tree, &sandbox_directory_type, tree->config->files ? enabled_rows : disabled_rows);
}

static void stop(void *remotes)
{
	remotes_destroy(remotes);
}

static nanos run(void *remotes, nanos now)
{
	nanos wake = remotes_enforce(remotes, now);

	prefetch_run(remotes, now);
	return wake;
}

static void prepare(void *state, nanos now)
{
	run(state, now);
}

const struct component fs_component = { sizeof(struct remotes), start, stop, prepare, .run = run };
