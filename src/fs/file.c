#include "fs/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fs/descriptor.h"
#include "fs/link_text.h"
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

	prefetch_note_sandbox(op, file->remote, question);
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

/* Answers the lookup @op with a new node. Returns 0. */
static int add_node(struct op *op, struct remote *remote, const struct dated_info *entry,
		    const char *target, uint64_t generation)
{
	const struct node_type *type = S_ISREG(entry->info.mode) ? &regular_type : &fixed_type;
	struct node *node = node_add(op->tree, type, op->node, op->name);
	size_t target_size = strlen(target) + 1;
	struct file *file = xmalloc(sizeof(*file) + target_size);

	*file = (struct file){
		.remote = remote,
		.entry = *entry,
		.looked_up = op->demand.now,
		.descriptor.generation = generation,
	};
	memcpy(file->target, target, target_size);
	remote->refs++;
	node->state = file;
	describe(op, node, &file->entry.info);
	keep_node(op->tree, remote, op->entry.node);
	return 0;
}

static int enter_fixed(struct op *op, struct remote *remote, const char *path,
		       const struct found *found)
{
	struct dated_info entry = dated_info_of(found);
	char text[PATH_MAX] = "";

	if (S_ISLNK(entry.info.mode))
		file_link_text(path, found->entry->target, text);
	entry.info.size = strlen(text);
	return add_node(op, remote, &entry, text, 0);
}

/* A size of 0 would make tar store an empty file, so an unsized one is fetched for its size. But
 * `ls -l /proc` must read nothing, and a failure there is left for the open to report. Until then
 * such a file has the size that those in /sys have. */
static int measure_unsized(struct remote *remote, const char *path, bool is_from_listing,
			   struct file_info *info, struct demand *demand)
{
	bool is_kernels = envd_is_kernel_path(path);

	if (is_kernels && !info->size)
		info->size = NOMINAL_SIZE;
	if (is_kernels && is_from_listing)
		return 0;

	struct query *query = query_use(remote, query_first_bytes(path, info));
	int answer = query_demand(query, LONG_AGO, demand);

	if (answer > 0 && is_kernels)
		return 0;
	if (answer)
		return answer;
	info->size = query->result.stamp.size;
	query->version = *info;
	return 0;
}

static struct dated_info entry_of_version(const struct version *version)
{
	return (struct dated_info){
		.info = version->info,
		.asked = version->confirmed,
		.fetched = version->last_reply,
	};
}

static int enter_regular(struct op *op, struct remote *remote, const char *path,
			 const struct found *found)
{
	const struct reader *waiting = reopen_find(op, remote, path);
	struct dated_info entry = dated_info_of(found);
	uint64_t generation;
	int answer = 0;

	/* Each lookup of a regular file makes a node, which READDIRPLUS has no use for. */
	if (op->demand.passive)
		return PENDING;
	if (waiting)
		entry = entry_of_version(&waiting->version);
	else if (file_is_unsized(path, &entry.info))
		answer = measure_unsized(remote, path, found->listed, &entry.info, &op->demand);
	if (answer)
		return answer;

	/* The waiting reader's bytes can be of a later state than any entry that was asked for. */
	nanos known_since = waiting ? entry.fetched : entry.asked;

	answer = descriptor_choose_generation(op, remote, path, &entry.info, known_since,
					      &generation);
	if (answer)
		return answer;
	return add_node(op, remote, &entry, path, generation);
}

/* To tail -F, a log that has been renamed away keeps its name until the rest has been read. */
static int enter_missing(struct op *op, struct remote *remote, const char *path, nanos asked)
{
	const struct descriptor *renamed;

	if (op->demand.passive)
		return ENOENT;

	int answer = descriptor_find_renamed(op, remote, path, asked, &renamed);

	if (answer)
		return answer;

	const char *new_path = renamed->reader->version.path;
	const struct reader *waiting = reopen_find(op, remote, new_path);
	const struct reader *source = waiting ? waiting : renamed->reader;
	struct dated_info entry = entry_of_version(&source->version);

	return add_node(op, remote, &entry, new_path, renamed->generation);
}

int file_enter(struct op *op, struct remote *remote, const char *path, const struct found *found)
{
	if (!found->entry)
		return enter_missing(op, remote, path, found->asked);
	if (S_ISREG(found->entry->info.mode))
		return enter_regular(op, remote, path, found);
	return enter_fixed(op, remote, path, found);
}
