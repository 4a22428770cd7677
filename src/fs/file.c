#include "fs/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fleet/component.h"
#include "fs/reader.h"

/* The kernel forgets nodes only when it runs short of memory, and a sandbox can make up names
 * without end. So of the files that are not open, each sandbox keeps only the latest nodes. For
 * the others the kernel gets ESTALE, and looks the path up again. */
#define KEPT_NODES 4096
#define KEY_SIZE (PATH_MAX + 16)

/* The state of a node. */
struct file {
	struct remote *remote;
	struct file_info info; /* as the kernel was told of it before it was opened */
	nanos asked, fetched;  /* when the request for that began and ended */
	nanos looked_up;
	uint64_t path_hash, generation;
	struct reader *reader; /* from the first attempt to open it until the last close */
	unsigned opens;
	bool shortening_shown; /* a stat has reported that the file has become shorter */
	LIST_ENTRY(file) link; /* while it is open */
	char link_text[];
};

/* sendfile() and mmap() go by the size that the kernel was told before the open. So an open that
 * finds another version answers ESTALE, and the kernel looks the name up and opens it once more.
 * That must not fail again, so the version waits for the same thread in this resource. */
struct retry {
	struct resource resource;
	struct reader reader;
	nanos until;
};

const char *path_in_sandbox(const struct node *node)
{
	const char *id = node->path + strlen("/sandboxes/");

	return strchr(id, '/') + strlen("/fs");
}

bool is_in_a_listed_sandbox(struct tree *tree, const struct node *node)
{
	char id[NAME_MAX + 1];

	return fleet_has(fleet_of(tree), node_name_at(node, 1, id));
}

struct entry entry_of_file(const struct node *node, const struct file_info *info, nanos lease)
{
	mode_t mode = info->mode | S_IRUSR | (S_ISDIR(info->mode) ? S_IXUSR : 0);
	struct entry entry = node_entry(node, mode, info->modified, lease);

	entry.size = info->size;
	return entry;
}

static int describe(struct op *op, const struct node *node, const struct file_info *info)
{
	const struct file *file = node->state;

	op->entry = entry_of_file(node, info, S_ISREG(info->mode) ? 0 : op->demand.lease);
	op->entry.node |= DROPPABLE_MEMBER;
	op->entry.inode += file->generation;
	return 0;
}

static void release_retry(struct resource *resource)
{
	envd_result_free(&((struct retry *)resource)->reader.piece);
}

static const struct resource_type retry_type = { .release = release_retry,
						 .size = sizeof(struct retry) };

static const char *retry_key(const struct op *op, const char *path, char key[static KEY_SIZE])
{
	snprintf(key, KEY_SIZE, "%d %s", (int)op->pid, path);
	return key;
}

static struct retry *find_retry(const struct op *op, struct remote *remote, const char *path)
{
	char key[KEY_SIZE];
	struct retry *retry = resource_find(&remote->pool, &retry_type, retry_key(op, path, key));

	return retry && op->demand.since < retry->until ? retry : NULL;
}

static void keep_for_retry(const struct op *op, struct reader *reader)
{
	char key[KEY_SIZE];
	struct remote *remote = reader->remote;
	struct retry *retry =
		resource_use(&remote->pool, &retry_type, retry_key(op, reader->path, key));

	release_retry(&retry->resource);
	retry->reader = *reader;
	retry->until = op->demand.now + remote->envd.timeout;
	retry->resource.memory = sizeof(*retry) + reader->piece.content->held.capacity;
	resource_weigh(&retry->resource);
	reader->piece = (struct envd_result){ 0 };
}

static void end_reading(struct file *file)
{
	if (file->opens)
		LIST_REMOVE(file, link);
	if (file->reader)
		reader_close(file->reader);
	free(file->reader);
	file->reader = NULL;
	file->opens = 0;
}

static int open_version(const struct op *op, struct file *file, struct demand *demand)
{
	const char *path = path_in_sandbox(op->node);
	struct retry *retry = find_retry(op, file->remote, path);

	if (!demand->repeated || retry)
		end_reading(file);
	if (!file->reader) {
		file->reader = xmalloc(sizeof(*file->reader));
		*file->reader = (struct reader){ file->remote,
						 path,
						 file->info,
						 file->asked,
						 file->fetched + file->remote->lifetime,
						 .last_reply = file->fetched };
	}
	if (retry) {
		*file->reader = retry->reader;
		file->reader->path = path;
		retry->reader.piece = (struct envd_result){ 0 };
		resource_drop(&retry->resource);
		return 0;
	}
	prefetch_note_open(file->remote, path, &file->info, demand);
	int answer = reader_open(file->reader, demand);

	if (answer || file_is_same_version(&file->reader->version, &file->info))
		return answer;
	keep_for_retry(op, file->reader);
	return ESTALE;
}

/* A node is opened a second time only through /proc/PID/fd, which means the same version. */
static int file_open(struct op *op)
{
	struct file *file = op->node->state;
	struct envd_query question = { ENVD_READ_RANGE, .path = path_in_sandbox(op->node) };
	int answer = remote_enter(file->remote, &op->demand);

	prefetch_note_sandbox(op, file->remote, question);
	if (!answer && !file->opens)
		answer = open_version(op, file, &op->demand);
	if (!answer && !file->opens++)
		LIST_INSERT_HEAD(&file->remote->open_files, file, link);
	if (answer > 0 && !file->opens)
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

/* As on a disk, an open file outlives its name, so fstat() goes on describing a version that has
 * been replaced. A kernel that reads through its page cache makes a stat before each read, which is
 * the only chance to refuse the cached pages. That stat gets the old size of a shortened file: with
 * the new one, the kernel could report the end of the file without asking us. */
static int stat_open_file(struct op *op, struct file *file)
{
	const struct reader *reader = file->reader;
	/* A shortening is shown once as it was found, even if the file has grown again since. */
	int answer = reader->state == READER_SHORTENED && file->shortening_shown
			     ? reader_recheck(file->reader, LONG_AGO, &op->demand)
			     : reader_refresh(file->reader, LONG_AGO, &op->demand);
	bool shortened = reader->state == READER_SHORTENED;

	if (answer)
		return answer;
	if (op->about_to_read &&
	    (reader_is_replaced(reader) || (shortened && !file->shortening_shown)))
		return ESTALE;
	file->shortening_shown = shortened;
	return describe(op, op->node,
			shortened && !op->about_to_read ? &reader->seen : &reader->version);
}

/* A stat just after the lookup gets the lookup's answer. A later one comes from an O_PATH
 * descriptor, and needs a fresh entry. */
static int stat_closed_file(struct op *op, struct file *file)
{
	const char *path = path_in_sandbox(op->node);
	struct found found;

	if (op->demand.since < file->looked_up + SECOND || file_is_unsized(path, &file->info))
		return describe(op, op->node, &file->info);
	int answer = query_entry(file->remote, path, LONG_AGO, &op->demand, &found);

	if (answer || !S_ISREG(found.entry->info.mode))
		return answer && answer != ENOENT ? answer : ESTALE;
	file->info = found.entry->info;
	file->asked = found.asked;
	file->fetched = found.fetched;
	return describe(op, op->node, &file->info);
}

static int file_stat(struct op *op)
{
	struct file *file = op->node->state;
	int answer = remote_enter(file->remote, &op->demand);

	if (!answer)
		answer = (file->opens ? stat_open_file : stat_closed_file)(op, file);
	return remote_report(file->remote, answer, op->demand.now);
}

/* A read for the page cache begins at a page, wherever its reader is. So it takes up a shortened
 * file only after fstat() has shown that. */
static int file_read(struct op *op)
{
	struct file *file = op->node->state;
	int answer = file->opens ? remote_enter(file->remote, &op->demand) : EBADF;

	if (!answer)
		answer = reader_read(file->reader, op->offset, op->size,
				     op->uncached || file->shortening_shown, &op->demand,
				     &op->bytes);
	file->shortening_shown &= answer != 0;
	return remote_report(file->remote, answer, op->demand.now);
}

static int fixed_stat(struct op *op)
{
	return describe(op, op->node, &((const struct file *)op->node->state)->info);
}

static int fixed_read_link(struct op *op)
{
	const struct file *file = op->node->state;

	op->bytes = (struct span){ file->link_text, strlen(file->link_text) };
	return S_ISLNK(file->info.mode) ? 0 : EINVAL;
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
	.is_alive = is_in_a_listed_sandbox,
	.release = file_release,
};

/* A link, or a special file. That keeps its true type, so the kernel never asks for its bytes. */
static const struct node_type fixed_type = {
	.is_foreign = true,
	.stat = fixed_stat,
	.read_link = fixed_read_link,
	.is_alive = is_in_a_listed_sandbox,
	.release = file_release,
};

/* A path keeps its inode number, or cp would refuse it. But once it is replaced while its old
 * version is open, it gets the next one, so that tail -F opens it again. */
static int settle_generation(struct file *new, struct demand *demand)
{
	struct remote *remote = new->remote;
	void *stored = map_find(&remote->generations, new->path_hash, NULL, NULL);
	const struct file *open;

	new->generation = (uintptr_t)stored;
	LIST_FOREACH (open, &remote->open_files, link) {
		if (open->path_hash != new->path_hash || open->generation != new->generation)
			continue;
		int answer = file_is_same_version(&open->reader->version, &new->info)
				     ? 0
				     : reader_refresh(open->reader, new->asked, demand);

		if (answer)
			return answer;
		if (reader_is_replaced(open->reader)) {
			map_remove(&remote->generations, new->path_hash, stored);
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			map_add(&remote->generations, new->path_hash, (void *)++new->generation);
			break;
		}
	}
	return 0;
}

/* A size of 0 would make tar store an empty file, so an unsized one is fetched for its size. But
 * `ls -l /proc` must read nothing, and a failure there is left for the open to report. Until then
 * such a file has the size that those in /sys have. */
static int measure(struct file *new, const char *path, bool listed, struct demand *demand)
{
	if (envd_is_kernel_path(path) && !new->info.size)
		new->info.size = NOMINAL_SIZE;
	if (!file_is_unsized(path, &new->info) || (listed && envd_is_kernel_path(path)))
		return 0;
	struct query *query = query_use(new->remote, query_first_bytes(path, &new->info));
	int answer = query_demand(query, LONG_AGO, demand);

	if (answer)
		return answer > 0 && envd_is_kernel_path(path) ? 0 : answer;
	new->info.size = query->result.stamp.size;
	query->version = new->info;
	return 0;
}

static int settle_regular(struct op *op, struct file *new, const char *path, bool listed)
{
	const struct retry *retry = find_retry(op, new->remote, path);
	int answer = retry ? 0 : measure(new, path, listed, &op->demand);

	if (retry) {
		new->info = retry->reader.version;
		new->asked = retry->reader.confirmed;
		new->fetched = retry->reader.last_reply;
	}
	return answer ? answer : settle_generation(new, &op->demand);
}

static void keep_node(struct tree *tree, struct remote *remote, node_id id)
{
	if (remote->file_nodes.count < KEPT_NODES) {
		VECTOR_PUSH(&remote->file_nodes, id);
		return;
	}
	node_id *slot = &remote->file_nodes.items[remote->files_made++ % KEPT_NODES];
	struct node *oldest = node_find(tree, *slot);

	if (oldest && !((const struct file *)oldest->state)->reader)
		node_drop(tree, oldest);
	*slot = id;
}

int file_enter(struct op *op, struct remote *remote, const char *path, const struct found *found)
{
	if (!found->entry)
		return ENOENT;
	struct file new = { remote,	    found->entry->info, found->asked,
			    found->fetched, op->demand.now,	.path_hash = hash_string(path) };
	bool regular = S_ISREG(new.info.mode);
	int answer = !regular		  ? 0
		     : op->demand.passive ? PENDING
					  : settle_regular(op, &new, path, found->listed);
	char text[PATH_MAX] = "";

	if (answer)
		return answer;
	if (S_ISLNK(new.info.mode))
		file_link_text(path, found->entry->target, text);
	new.info.size = regular ? new.info.size : strlen(text);
	struct node *node =
		node_add(op->tree, regular ? &regular_type : &fixed_type, op->node, op->name);
	struct file *file = node->state = xmalloc(sizeof(*file) + strlen(text) + 1);

	*file = new;
	memcpy(file->link_text, text, strlen(text) + 1);
	remote->refs++;
	describe(op, node, &file->info);
	keep_node(op->tree, remote, op->entry.node);
	return 0;
}
