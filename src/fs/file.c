#include "fs/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fs/descriptor.h"
#include "fs/identity.h"
#include "fs/neighbours.h"
#include "fs/prefetch.h"
#include "fs/reopen.h"
#include "sandboxes/directory.h"

/* The kernel forgets nodes only when it runs short of memory, and a sandbox can make up names
 * without end. So of the files that are not open, each sandbox keeps only the latest nodes. For
 * the others the kernel gets ESTALE, and looks the path up again. */
#define KEPT_NODES 4096
/* A stat that comes this soon after a lookup is part of the same system call. */
#define STAT_FOLLOWS_LOOKUP_WITHIN SECOND

/* The state of a node. */
struct file {
	struct remote *remote;
	struct dated_info entry; /* as the kernel was told of it before it was opened */
	nanos looked_up;
	/* It has a reader from the first attempt to open the file until the last close, and is
	 * added while .opens is not 0. */
	struct descriptor descriptor;
	unsigned opens;
	bool shortening_shown; /* a stat has reported that the file has become shorter */
	char target[];	       /* a link's text, or the path that a regular file is read from */
};

const char *path_in_sandbox(const struct node *node)
{
	const char *id = node->path + strlen("/sandboxes/");

	return strchr(id, '/') + strlen("/fs");
}

struct entry entry_of_file(const struct node *node, const struct file_info *info, nanos lease)
{
	mode_t owners_rights = S_ISDIR(info->mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
	struct entry entry = node_entry(node, info->mode | owners_rights, info->modified, lease);

	entry.size = info->size;
	return entry;
}

/* Answers the lookup or stat @op with @info. Returns 0. */
static int describe(struct op *op, const struct node *node, const struct file_info *info)
{
	const struct file *file = node->state;
	nanos lease = S_ISREG(info->mode) ? 0 : op->demand.lease;

	op->entry = entry_of_file(node, info, lease);
	op->entry.node |= DROPPABLE_MEMBER;
	op->entry.inode += file->descriptor.generation;
	return 0;
}

static void end_reading(struct file *file)
{
	if (file->opens)
		descriptor_remove(&file->descriptor);
	reader_free(file->descriptor.reader);
	file->descriptor.reader = NULL;
	file->opens = 0;
}

/* Gives the file a reader that has opened the version of its entry. ESTALE makes the kernel look
 * the name up again; see fs/reopen.h. */
static int open_reader(struct op *op, struct file *file)
{
	struct reader *waiting = reopen_take(op, file->remote, file->target);

	/* An open that was interrupted may have left a reader behind. */
	if (waiting || !op->demand.repeated)
		end_reading(file);
	if (waiting) {
		file->descriptor.reader = waiting;
		return 0;
	}
	if (!file->descriptor.reader)
		file->descriptor.reader = reader_new(file->remote, file->target, &file->entry);

	struct reader *reader = file->descriptor.reader;

	prefetch_note_open(file->remote, file->target, &file->entry.info, &op->demand);
	int answer = reader_open(reader, &op->demand);

	/* Only a lookup can show tail -F a log that has just been renamed away. */
	if (answer == ENOENT &&
	    descriptor_is_held_by_caller(op, file->remote, path_in_sandbox(op->node)))
		return ESTALE;
	if (answer)
		return answer;
	if (file_is_same_version(&reader->version.info, &file->entry.info))
		return 0;
	reopen_keep(op, reader);
	file->descriptor.reader = NULL;
	return ESTALE;
}

static int open_first(struct op *op, struct file *file)
{
	int answer = open_reader(op, file);

	if (answer)
		return answer;
	return descriptor_add(&file->descriptor, path_in_sandbox(op->node), op);
}

/* A node is opened a second time only through /proc/PID/fd, which means the same version. */
static int file_open(struct op *op)
{
	struct file *file = op->node->state;
	struct envd_query question = { .call = ENVD_READ_RANGE, .path = file->target };
	int answer = remote_enter(file->remote, &op->demand);

	neighbours_note_question(op, file->remote, question);
	if (!answer && !file->opens)
		answer = open_first(op, file);

	if (!answer)
		file->opens++;
	else if (answer != PENDING && !file->opens)
		end_reading(file);
	return remote_report(file->remote, answer, op->demand.now);
}

static void file_close(struct node *node)
{
	struct file *file = node->state;

	if (file->opens > 1)
		file->opens--;
	else
		end_reading(file);
}

/* A shortening is shown once as it was found, even if the file has grown again since. Only after
 * that does the size follow the new file. */
static int refresh_for_stat(struct file *file, struct demand *demand)
{
	struct reader *reader = file->descriptor.reader;

	if (reader->version.state == VERSION_SHORTENED && file->shortening_shown)
		return follower_watch_successor(&reader->version, demand);
	return reader_refresh(reader, LONG_AGO, demand);
}

/* As on a disk, an open file outlives its name. So fstat() goes on describing a version that has
 * been replaced, unless a follower is to see the shorter file that has taken its place. */
static int stat_for_process(struct op *op, struct file *file)
{
	struct version *version = &file->descriptor.reader->version;
	int answer = follower_before_stat(version, &op->demand);

	if (answer)
		return answer;
	file->shortening_shown = version->state == VERSION_SHORTENED;
	if (file->shortening_shown)
		return describe(op, op->node, &version->successor.info);
	return describe(op, op->node, &version->info);
}

/* A kernel that reads through its page cache makes a stat before each read, which is the only
 * chance to refuse the cached pages. That stat gets the old size of a shortened file. With the new
 * one, the kernel could report the end of the file without asking us. */
static int stat_before_read(struct op *op, const struct file *file)
{
	const struct version *version = &file->descriptor.reader->version;
	bool may_start_again = file->shortening_shown && (version->state == VERSION_SHORTENED ||
							  version->state == VERSION_OPENING);

	if (!version_is_readable(version) && !may_start_again)
		return ESTALE;
	return describe(op, op->node, &version->info);
}

static int stat_open_file(struct op *op, struct file *file)
{
	int answer = refresh_for_stat(file, &op->demand);

	descriptor_note_stat(&file->descriptor, op);
	if (answer)
		return answer;
	return op->about_to_read ? stat_before_read(op, file) : stat_for_process(op, file);
}

/* A stat just after the lookup gets the lookup's answer. A later one comes from an O_PATH
 * descriptor, and needs a fresh entry. */
static int stat_closed_file(struct op *op, struct file *file)
{
	bool follows_lookup = op->demand.since < file->looked_up + STAT_FOLLOWS_LOOKUP_WITHIN;

	if (follows_lookup || file_is_unsized(file->target, &file->entry.info))
		return describe(op, op->node, &file->entry.info);

	struct found found;
	int answer = query_entry(file->remote, file->target, LONG_AGO, &op->demand, &found);

	if (answer && answer != ENOENT)
		return answer;
	if (answer == ENOENT || !S_ISREG(found.entry->info.mode))
		return ESTALE;
	file->entry = dated_info_of(&found);
	return describe(op, op->node, &file->entry.info);
}

static int file_stat(struct op *op)
{
	struct file *file = op->node->state;
	int answer = remote_enter(file->remote, &op->demand);

	if (!answer)
		answer = file->opens ? stat_open_file(op, file) : stat_closed_file(op, file);
	return remote_report(file->remote, answer, op->demand.now);
}

static int file_read(struct op *op)
{
	struct file *file = op->node->state;
	/* A read for the page cache begins at a page, wherever the process is. So offset 0 shows a
	 * wish to start again only after fstat() has reported the shortening. */
	struct read_call call = {
		.offset = op->offset,
		.size = op->size,
		.for_page_cache = !op->uncached,
		.may_start_again = op->uncached || file->shortening_shown,
	};

	if (!file->opens)
		return EBADF;

	struct reader *reader = file->descriptor.reader;
	int answer = remote_enter(file->remote, &op->demand);

	if (!answer)
		answer = reader_read(reader, &call, &op->demand, &op->bytes);
	if (!answer)
		file->shortening_shown = false;
	reader_keep_alive(reader, &op->demand);
	descriptor_note_read(&file->descriptor, op);
	return remote_report(file->remote, answer, op->demand.now);
}

static int fixed_stat(struct op *op)
{
	const struct file *file = op->node->state;

	return describe(op, op->node, &file->entry.info);
}

static int fixed_read_link(struct op *op)
{
	const struct file *file = op->node->state;

	if (!S_ISLNK(file->entry.info.mode))
		return EINVAL;
	op->bytes = (struct span){ .data = file->target, .size = strlen(file->target) };
	return 0;
}

static void file_release(struct node *node)
{
	struct file *file = node->state;

	end_reading(file);
	remote_unref(file->remote);
	free(file);
}

static const struct node_type regular_type = {
	.is_foreign = true,
	.stat = file_stat,
	.open = file_open,
	.close = file_close,
	.read = file_read,
	.is_alive = is_of_a_listed_sandbox,
	.release = file_release,
};

/* A link, or a special file. That keeps its true type, so the kernel never asks for its bytes. */
static const struct node_type fixed_type = {
	.is_foreign = true,
	.stat = fixed_stat,
	.read_link = fixed_read_link,
	.is_alive = is_of_a_listed_sandbox,
	.release = file_release,
};

/* Puts @id into the ring of the latest nodes, and drops the one that it pushes out. */
static void keep_node(struct tree *tree, struct remote *remote, node_id id)
{
	if (remote->file_nodes.count < KEPT_NODES) {
		VECTOR_PUSH(&remote->file_nodes, id);
		return;
	}

	node_id *slot = &remote->file_nodes.items[remote->oldest_file_node];
	struct node *oldest = node_find(tree, *slot);
	const struct file *file = oldest ? oldest->state : NULL;

	if (file && !file->descriptor.reader)
		node_drop(tree, oldest);
	*slot = id;
	remote->oldest_file_node = (remote->oldest_file_node + 1) % KEPT_NODES;
}

static struct node *add_node(struct op *op, struct remote *remote, const struct identity *identity)
{
	bool is_regular = S_ISREG(identity->entry.info.mode);
	const struct node_type *type = is_regular ? &regular_type : &fixed_type;
	struct node *node = node_add(op->tree, type, op->node, op->name);
	size_t target_size = strlen(identity->target) + 1;
	struct file *file = xmalloc(sizeof(*file) + target_size);

	*file = (struct file){
		.remote = remote_ref(remote),
		.entry = identity->entry,
		.looked_up = op->demand.now,
		.descriptor.generation = identity->generation,
	};
	memcpy(file->target, identity->target, target_size);
	node->state = file;
	return node;
}

int file_enter(struct op *op, struct remote *remote, const char *path, const struct found *found)
{
	struct identity identity;
	int answer = identity_of_lookup(op, remote, path, found, &identity);

	if (answer)
		return answer;

	struct node *node = add_node(op, remote, &identity);

	describe(op, node, &identity.entry.info);
	keep_node(op->tree, remote, op->entry.node);
	return 0;
}
