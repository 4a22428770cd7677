#include "fuse/operations.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "fuse/calls.h"
#include "fuse/compat.h"

_Static_assert(ROOT_NODE == FUSE_ROOT_ID, "node IDs go to the kernel as they are");

static bool skips_open; /* see on_open(); it is set once, at INIT */

static struct tree *tree_of(fuse_req_t request)
{
	return ((struct calls *)fuse_req_userdata(request))->tree;
}

static void serve(struct call call)
{
	calls_serve(fuse_req_userdata(call.request), &call);
}

static void on_init(void *context, struct fuse_conn_info *connection)
{
	struct calls *calls = context;
	const struct config *config = calls->tree->config;

	/* libfuse would allow 256 pages. It derives the limit on pages, which holds for reads too,
	 * from max_write. It also insists that max_read repeats the mount's option. */
	connection->max_write = LARGEST_READ;
	connection->max_read = LARGEST_READ;
	calls->maps_uncached_files = compat_ask_for_capabilities(connection);
	skips_open =
		(connection->capable & FUSE_CAP_NO_OPEN_SUPPORT) && !config->files && !config->ctl;
	/* This makes the kernel ask for the attributes before each read from its cache. Only fs/
	 * needs that, and only if its reads go through the cache. Other bytes never change. */
	if (!config->files || calls->maps_uncached_files)
		connection->want &= ~(unsigned)FUSE_CAP_AUTO_INVAL_DATA;
	/* With no open call, the kernel would truncate its copy of a file without asking. */
	connection->want &= ~(unsigned)FUSE_CAP_ATOMIC_O_TRUNC;
	/* The kernel allows only a few reads in the background, for the whole mount, and a stalled
	 * sandbox would hold them all. */
	if (config->files)
		connection->want &= ~(unsigned)FUSE_CAP_ASYNC_READ;
}

/* Inside the daemon an inode number is a hash of 64 bits. Programs get one that JavaScript's
 * numbers and SQLite's signed integers hold exactly, and never 0, which readdir() would skip. */
static ino_t public_inode(uint64_t inode)
{
	const uint64_t largest = (UINT64_C(1) << 53) - 1;

	return inode % largest + 1;
}

static struct stat attributes_of(const struct op *op)
{
	const struct entry *entry = &op->entry;

	return (struct stat){
		.st_ino = public_inode(entry->inode),
		.st_mode = entry->mode,
		.st_nlink = 1, /* for a directory: "subdirectories are not counted" */
		.st_uid = op->tree->config->uid,
		.st_gid = op->tree->config->gid,
		.st_size = (off_t)entry->size,
		.st_blocks = (blkcnt_t)((entry->size + 511) / 512), /* or it would look sparse */
		.st_atim = entry->modified,
		.st_mtim = entry->modified,
		.st_ctim = entry->modified,
	};
}

static struct fuse_entry_param parameters_of(const struct op *op)
{
	return (struct fuse_entry_param){
		.ino = op->entry.node,
		.attr = attributes_of(op),
		.attr_timeout = clock_seconds(op->entry.attribute_lease),
		.entry_timeout = clock_seconds(op->entry.name_lease),
	};
}

static int attempt_lookup(struct call *call)
{
	int answer = tree_lookup(&call->op);

	if (answer)
		return answer;
	struct fuse_entry_param parameters = parameters_of(&call->op);

	if (fuse_reply_entry(call->request, &parameters) != 0)
		tree_forget(call->op.tree, call->op.entry.node, 1);
	return 0;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	serve((struct call){ request, attempt_lookup, .op = { .id = parent, .name = name } });
}

static void on_forget(fuse_req_t request, fuse_ino_t node, uint64_t lookups)
{
	tree_forget(tree_of(request), node, lookups);
	fuse_reply_none(request);
}

static int attempt_getattr(struct call *call)
{
	int answer = call->op.node->type->stat(&call->op);

	if (answer)
		return answer;
	struct stat attributes = attributes_of(&call->op);

	fuse_reply_attr(call->request, &attributes, clock_seconds(call->op.entry.attribute_lease));
	return 0;
}

/* The kernel passes @file only when it asks on behalf of read() or lseek(). */
static void on_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	serve((struct call){ request, attempt_getattr,
			     .op = { .id = node, .about_to_read = file != NULL } });
}

/* The shell's > empties a file before it writes. For a writable one that succeeds, and changes
 * nothing. */
static void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat *attributes, int which,
		       struct fuse_file_info *file)
{
	bool empties = (which & FUSE_SET_ATTR_SIZE) && !attributes->st_size;

	(void)file;
	if (empties && tree_is_writable(tree_of(request), node))
		serve((struct call){ request, attempt_getattr, .op.id = node });
	else
		fuse_reply_err(request, EROFS);
}

static int attempt_readlink(struct call *call)
{
	const struct node_type *type = call->op.node->type;
	int answer = type->read_link ? type->read_link(&call->op) : EINVAL;

	if (!answer)
		fuse_reply_readlink(call->request, call->op.bytes.data);
	return answer;
}

static void on_readlink(fuse_req_t request, fuse_ino_t node)
{
	serve((struct call){ request, attempt_readlink, .op.id = node });
}

static int attempt_open(struct call *call)
{
	const struct calls *calls = fuse_req_userdata(call->request);
	const struct node_type *type = call->op.node->type;
	int answer = type->open ? type->open(&call->op) : 0;

	if (answer)
		return answer;
	/* Through the page cache, a write would be cut in two where it crosses into a new page. */
	struct fuse_file_info file = {
		.keep_cache = true,
		.direct_io = type->write || (type->open && calls->maps_uncached_files),
	};

	if (fuse_reply_open(call->request, &file) != 0)
		tree_close(call->op.tree, call->op.id);
	return 0;
}

/* After ENOSYS the kernel opens, reads from its cache and closes without asking. That makes a
 * repeated grep -r three times as fast, so the default mount has no open call. */
static void on_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	if (skips_open)
		fuse_reply_err(request, ENOSYS);
	else if ((file->flags & O_ACCMODE) != O_RDONLY && !tree_is_writable(tree_of(request), node))
		fuse_reply_err(request, EROFS);
	else
		serve((struct call){ request, attempt_open, .op.id = node });
}

static void on_release(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	(void)file;
	tree_close(tree_of(request), node);
	fuse_reply_err(request, 0);
}

static int attempt_read(struct call *call)
{
	const struct op *op = &call->op;
	int answer = op->node->type->read ? op->node->type->read(&call->op) : EISDIR;

	if (!answer)
		fuse_reply_buf(call->request, op->bytes.data, MIN(op->bytes.size, op->size));
	return answer;
}

/* The kernel names a lock owner only when it reads for a caller, and not for its cache. */
static void on_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	struct op op = { .id = node,
			 .uncached = file->lock_owner != 0,
			 .offset = (uint64_t)offset,
			 .size = size };

	serve((struct call){ request, attempt_read, .op = op });
}

static int attempt_write(struct call *call)
{
	const struct node_type *type = call->op.node->type;
	int answer = type->write ? type->write(&call->op) : EROFS;

	if (!answer)
		fuse_reply_write(call->request, call->op.bytes.size);
	return answer;
}

/* A page written back from a mapping must not count as a write, since no writer waits for its
 * result and the kernel may send it twice. */
static void on_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t size,
		     off_t offset, struct fuse_file_info *file)
{
	struct op op = { .id = node, .offset = (uint64_t)offset, .bytes = { data, size } };

	if (file->writepage)
		fuse_reply_err(request, EROFS);
	else
		serve((struct call){ request, attempt_write, .op = op });
}

static int attempt_opendir(struct call *call)
{
	int answer = tree_open_directory(&call->op);

	if (answer)
		return answer;
	struct directory *directory = call->op.directory;
	struct fuse_file_info file = {
		.fh = (uintptr_t)directory,
		.cache_readdir = directory->caching != CACHE_NOTHING,
		.keep_cache = directory->caching == CACHE_ALL,
	};

	if (fuse_reply_open(call->request, &file) != 0)
		tree_close_directory(directory);
	return 0;
}

static void on_opendir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	(void)file;
	serve((struct call){ request, attempt_opendir, .op.id = node });
}

/* Returns the attributes of a child for READDIRPLUS. They are looked up now, even if the directory
 * was opened long ago. If that would mean waiting, the child is listed without them. */
static struct fuse_entry_param peek(const struct call *call, const struct child *child, bool is_dot)
{
	nanos now = call->op.demand.now;
	struct op op = { call->op.tree, call->op.id, .demand = demand_new(now, now),
			 .name = child->name };

	op.demand.passive = true;
	if (call->with_attributes && !is_dot && !tree_resolve(&op) && !tree_lookup(&op)) {
		if (op.entry.name_lease)
			return parameters_of(&op);
		tree_forget(op.tree, op.entry.node, 1);
	}
	return (struct fuse_entry_param){ .attr = { .st_ino = public_inode(child->inode),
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

static int attempt_readdir(struct call *call)
{
	struct op *op = &call->op;
	int answer = op->offset ? 0 : tree_rewind(op);

	if (answer)
		return answer;
	char *reply = xmalloc(op->size);
	size_t used = 0;
	struct child child;

	for (uint64_t next = op->offset; tree_next(op->directory, &next, &child);) {
		struct fuse_entry_param parameters = { 0 };

		if (add_child(call, NULL, 0, child.name, &parameters, next) > op->size - used)
			break;
		parameters = peek(call, &child, next <= 2);
		used += add_child(call, reply + used, op->size - used, child.name, &parameters,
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
	struct op op = { .id = node,
			 .offset = (uint64_t)offset,
			 .size = size,
			 .directory = directory_of(file) };

	serve((struct call){ request, attempt_readdir, op, with_attributes });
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
	tree_close_directory(directory_of(file));
	fuse_reply_err(request, 0);
}

/* df hides a file system without blocks, and a monitor takes one without free blocks for full, so
 * the mount claims some. Inside a sandbox it claims none, as any figure would pass for that of the
 * sandbox's disk. */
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
	static const struct statvfs unknown = { 4096, 4096, .f_namemax = NAME_MAX };
	const struct node *asked = node_find(tree_of(request), node);

	fuse_reply_statfs(request, asked && asked->type->is_foreign ? &unknown : &empty);
}

/* Without this handler, listing attributes would give EOPNOTSUPP, and tar --xattrs would warn of
 * every file. getxattr is left out on purpose, as the kernel then stops sending it. */
static void on_listxattr(fuse_req_t request, fuse_ino_t node, size_t size)
{
	(void)node;
	if (size)
		fuse_reply_buf(request, NULL, 0);
	else
		fuse_reply_xattr(request, 0);
}

/* The kernel refuses changes itself on a read-only mount. But a mount with ctl is read-write, and
 * root may remount any other, so each of the following says EROFS. */

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
		     dev_t device)
{
	(void)parent, (void)name, (void)mode, (void)device;
	fuse_reply_err(request, EROFS);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
	(void)parent, (void)name, (void)mode;
	fuse_reply_err(request, EROFS);
}

static void on_remove(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	(void)parent, (void)name;
	fuse_reply_err(request, EROFS);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
	(void)target, (void)parent, (void)name;
	fuse_reply_err(request, EROFS);
}

static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
		      fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
	(void)parent, (void)name, (void)new_parent, (void)new_name, (void)flags;
	fuse_reply_err(request, EROFS);
}

static void on_link(fuse_req_t request, fuse_ino_t node, fuse_ino_t parent, const char *name)
{
	(void)node, (void)parent, (void)name;
	fuse_reply_err(request, EROFS);
}

static void on_setxattr(fuse_req_t request, fuse_ino_t node, const char *name, const char *value,
			size_t size, int flags)
{
	(void)node, (void)name, (void)value, (void)size, (void)flags;
	fuse_reply_err(request, EROFS);
}

static void on_fallocate(fuse_req_t request, fuse_ino_t node, int mode, off_t offset, off_t length,
			 struct fuse_file_info *file)
{
	(void)node, (void)mode, (void)offset, (void)length, (void)file;
	fuse_reply_err(request, EROFS);
}

const struct fuse_lowlevel_ops operations = {
	.init = on_init,
	.lookup = on_lookup,
	.forget = on_forget,
	.getattr = on_getattr,
	.setattr = on_setattr,
	.readlink = on_readlink,
	.open = on_open,
	.release = on_release,
	.read = on_read,
	.opendir = on_opendir,
	.readdir = on_readdir,
	.readdirplus = on_readdirplus,
	.releasedir = on_releasedir,
	.statfs = on_statfs,
	.listxattr = on_listxattr,
	.write = on_write,
	.mknod = on_mknod,
	.mkdir = on_mkdir,
	.unlink = on_remove,
	.rmdir = on_remove,
	.symlink = on_symlink,
	.rename = on_rename,
	.link = on_link,
	.setxattr = on_setxattr,
	.removexattr = on_remove,
	.fallocate = on_fallocate,
};
