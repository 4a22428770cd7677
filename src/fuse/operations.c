#include "fuse/operations.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fuse/calls.h"
#include "fuse/writes.h"

_Static_assert(ROOT_NODE == FUSE_ROOT_ID, "node IDs go to the kernel as they are");

/* Settled once, at INIT. */
static struct {
	bool skips_open;
	bool reads_may_wait; /* for a sandbox; set before INIT, from the options */
} kernel;

static struct {
	uid_t uid;
	gid_t gid;
} owner;

static struct tree *tree_of(fuse_req_t request)
{
	return ((struct calls *)fuse_req_userdata(request))->tree;
}

static void serve(struct call call)
{
	calls_serve(fuse_req_userdata(call.request), &call);
}

static void on_init(void *calls, struct fuse_conn_info *connection)
{
	(void)calls;
	kernel.skips_open = connection->capable & FUSE_CAP_NO_OPEN_SUPPORT;
	/* A node's bytes never change, so a new mtime is no reason to drop its cached pages. */
	connection->want &= ~(unsigned)FUSE_CAP_AUTO_INVAL_DATA;
	/* With no open call, the kernel would truncate its copy of a file without asking. */
	connection->want &= ~(unsigned)FUSE_CAP_ATOMIC_O_TRUNC;
	/* The kernel allows only a few reads in the background, for the whole mount, and a stalled
	 * sandbox would hold them all. */
	if (kernel.reads_may_wait)
		connection->want &= ~(unsigned)FUSE_CAP_ASYNC_READ;
#ifdef FUSE_CAP_CACHE_SYMLINKS
	connection->want |= connection->capable & FUSE_CAP_CACHE_SYMLINKS;
#endif
}

static struct stat attributes_of(const struct entry *entry)
{
	return (struct stat){
		.st_ino = entry->inode,
		.st_mode = entry->mode,
		.st_nlink = 1, /* for a directory: "subdirectories are not counted" */
		.st_uid = owner.uid,
		.st_gid = owner.gid,
		.st_size = (off_t)entry->size,
		.st_blocks = (blkcnt_t)((entry->size + 511) / 512), /* or it would look sparse */
		.st_atim = entry->modified,
		.st_mtim = entry->modified,
		.st_ctim = entry->modified,
	};
}

static struct fuse_entry_param parameters_of(const struct entry *entry)
{
	return (struct fuse_entry_param){
		.ino = entry->node,
		.attr = attributes_of(entry),
		.attr_timeout = clock_seconds(entry->attribute_lease),
		.entry_timeout = clock_seconds(entry->name_lease),
	};
}

static int attempt_lookup(struct tree *tree, const struct call *call, struct demand *demand)
{
	struct entry entry;
	int answer = tree_lookup(tree, call->node, call->payload.data, demand, &entry);

	if (answer)
		return answer;
	struct fuse_entry_param parameters = parameters_of(&entry);

	if (fuse_reply_entry(call->request, &parameters) != 0)
		tree_forget(tree, entry.node, 1);
	return 0;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	serve((struct call){ request, attempt_lookup, parent,
			     .payload = { name, strlen(name) + 1 } });
}

static void on_forget(fuse_req_t request, fuse_ino_t node, uint64_t lookups)
{
	tree_forget(tree_of(request), node, lookups);
	fuse_reply_none(request);
}

static int attempt_getattr(struct tree *tree, const struct call *call, struct demand *demand)
{
	struct entry entry;
	int answer = tree_stat(tree, call->node, call->about_to_read, demand, &entry);

	if (answer)
		return answer;
	struct stat attributes = attributes_of(&entry);

	fuse_reply_attr(call->request, &attributes, clock_seconds(entry.attribute_lease));
	return 0;
}

/* The kernel names a file only when it asks on behalf of read() or lseek(). */
static void on_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	serve((struct call){ request, attempt_getattr, node, .about_to_read = file != NULL });
}

/* The shell's > empties a file before it writes. For ctl that succeeds, and changes nothing. */
static void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat *attributes, int which,
		       struct fuse_file_info *file)
{
	bool empties = (which & FUSE_SET_ATTR_SIZE) && !attributes->st_size;

	(void)file;
	if (empties && tree_is_writable(tree_of(request), node))
		serve((struct call){ request, attempt_getattr, .node = node });
	else
		fuse_reply_err(request, EROFS);
}

static int attempt_readlink(struct tree *tree, const struct call *call, struct demand *demand)
{
	char target[PATH_MAX];
	int answer = tree_read_link(tree, call->node, demand, target);

	if (!answer)
		fuse_reply_readlink(call->request, target);
	return answer;
}

static void on_readlink(fuse_req_t request, fuse_ino_t node)
{
	serve((struct call){ request, attempt_readlink, .node = node });
}

/* After ENOSYS the kernel opens and closes files without asking. */
static void on_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	(void)node;
	file->keep_cache = true;
	if (kernel.skips_open)
		fuse_reply_err(request, ENOSYS);
	else
		fuse_reply_open(request, file);
}

static int attempt_read(struct tree *tree, const struct call *call, struct demand *demand)
{
	struct span span;
	int answer = tree_read(tree, call->node, call->offset, call->size, demand, &span);

	if (!answer)
		fuse_reply_buf(call->request, span.data, MIN(span.size, call->size));
	return answer;
}

static void on_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	(void)file;
	serve((struct call){ request, attempt_read, node, .size = size,
			     .offset = (uint64_t)offset });
}

static int attempt_opendir(struct tree *tree, const struct call *call, struct demand *demand)
{
	struct directory *directory;
	int answer = tree_open(tree, call->node, demand, &directory);

	if (answer)
		return answer;
	struct fuse_file_info file = {
		.fh = (uintptr_t)directory,
		.cache_readdir = tree_caching(directory) != CACHE_NOTHING,
		.keep_cache = tree_caching(directory) == CACHE_ALL,
	};

	if (fuse_reply_open(call->request, &file) != 0)
		tree_close(directory);
	return 0;
}

static void on_opendir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	(void)file;
	serve((struct call){ request, attempt_opendir, .node = node });
}

/* The names are pinned, but their attributes and leases come from the current listing. A child for
 * which that would mean waiting goes without. */
static struct fuse_entry_param peek(struct tree *tree, const struct call *call,
				    const struct child *child, bool is_dot, nanos now)
{
	struct demand demand = demand_new(now, now);
	struct entry entry;

	demand.passive = true;
	if (call->with_attributes && !is_dot &&
	    !tree_lookup(tree, call->node, child->name, &demand, &entry)) {
		if (entry.name_lease)
			return parameters_of(&entry);
		tree_forget(tree, entry.node, 1);
	}
	return (struct fuse_entry_param){ .attr = { .st_ino = child->inode,
						    .st_mode = child->type } };
}

/* Returns the bytes that the child takes in the reply. With a @size of 0 it only measures. */
static size_t add_child(const struct call *call, char *room, size_t size, const char *name,
			const struct fuse_entry_param *parameters, uint64_t next)
{
	if (call->with_attributes)
		return fuse_add_direntry_plus(call->request, room, size, name, parameters,
					      (off_t)next);
	return fuse_add_direntry(call->request, room, size, name, &parameters->attr, (off_t)next);
}

static int attempt_readdir(struct tree *tree, const struct call *call, struct demand *demand)
{
	int answer = call->offset ? 0 : tree_rewind(tree, call->directory, demand);

	if (answer)
		return answer;
	char *reply = xmalloc(call->size);
	size_t used = 0;
	struct child child;

	for (uint64_t next = call->offset; tree_next(call->directory, &next, &child);) {
		struct fuse_entry_param parameters = { 0 };

		if (add_child(call, NULL, 0, child.name, &parameters, next) > call->size - used)
			break;
		parameters = peek(tree, call, &child, next <= 2, demand->now);
		used += add_child(call, reply + used, call->size - used, child.name, &parameters,
				  next);
	}
	fuse_reply_buf(call->request, reply, used);
	free(reply);
	return 0;
}

static struct directory *directory_of(const struct fuse_file_info *file)
{
	return (struct directory *)(uintptr_t)file->fh; /* NOLINT(performance-no-int-to-ptr) */
}

static void serve_readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
			  const struct fuse_file_info *file, bool with_attributes)
{
	serve((struct call){ request, attempt_readdir, node, .directory = directory_of(file),
			     .size = size, .offset = (uint64_t)offset,
			     .with_attributes = with_attributes });
}

static void on_readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
		       struct fuse_file_info *file)
{
	serve_readdir(request, node, size, offset, file, false);
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
			   struct fuse_file_info *file)
{
	serve_readdir(request, node, size, offset, file, true);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	(void)node;
	tree_close(directory_of(file));
	fuse_reply_err(request, 0);
}

/* df hides a file system without blocks, and a monitor takes one without free blocks for full. */
static void on_statfs(fuse_req_t request, fuse_ino_t node)
{
	static const struct statvfs empty = {
		.f_bsize = 4096,
		.f_frsize = 4096,
		.f_blocks = 1 << 18,
		.f_bfree = 1 << 18,
		.f_bavail = 1 << 18,
		.f_files = 1 << 24,
		.f_ffree = 1 << 24,
		.f_namemax = NAME_MAX,
	};

	(void)node;
	fuse_reply_statfs(request, &empty);
}

/* Left unanswered, this would be EOPNOTSUPP, and tar --xattrs would warn of every file. Asking for
 * one attribute does stay unanswered, so that the kernel stops sending that. */
static void on_listxattr(fuse_req_t request, fuse_ino_t node, size_t size)
{
	(void)node;
	if (size)
		fuse_reply_buf(request, NULL, 0);
	else
		fuse_reply_xattr(request, 0);
}

struct fuse_lowlevel_ops operations_table(const struct config *config)
{
	struct fuse_lowlevel_ops table = {
		.init = on_init,
		.lookup = on_lookup,
		.forget = on_forget,
		.getattr = on_getattr,
		.setattr = on_setattr,
		.readlink = on_readlink,
		.open = on_open,
		.read = on_read,
		.opendir = on_opendir,
		.readdir = on_readdir,
		.readdirplus = on_readdirplus,
		.releasedir = on_releasedir,
		.statfs = on_statfs,
		.listxattr = on_listxattr,
	};

	kernel.reads_may_wait = config->files;
	owner.uid = config->uid;
	owner.gid = config->gid;
	writes_add(&table);
	return table;
}
