#include "fuse/operations.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "fuse/attributes.h"
#include "fuse/calls.h"
#include "fuse/compat.h"
#include "fuse/readdir.h"
#include "fuse/refusals.h"

_Static_assert(ROOT_NODE == FUSE_ROOT_ID, "node IDs go to the kernel as they are");

/* What statfs() claims. The figures stand for nothing, and are independent of the page size. */
#define CLAIMED_BLOCK_SIZE 4096
#define CLAIMED_BLOCKS (1 << 18)
#define CLAIMED_FILES (1 << 24)

static struct tree *tree_of(fuse_req_t request)
{
	return calls_of(request)->tree;
}

static void decline(struct fuse_conn_info *connection, unsigned capability)
{
	connection->want &= ~capability;
}

static void on_init(void *context, struct fuse_conn_info *connection)
{
	struct calls *calls = context;
	const struct config *config = calls->tree->config;
	bool tracks_open_files = config->files || config->ctl;
	bool can_skip_open = connection->capable & FUSE_CAP_NO_OPEN_SUPPORT;

	calls->skips_open = can_skip_open && !tracks_open_files;
	calls->maps_uncached_files = compat_ask_for_capabilities(connection);

	/* libfuse would allow 256 pages. It derives the limit on pages, which holds for reads too,
	 * from max_write. It also insists that max_read repeats the mount's option. */
	connection->max_write = LARGEST_READ;
	connection->max_read = LARGEST_READ;

	/* AUTO_INVAL_DATA makes the kernel ask for the attributes before each read from its cache.
	 * Only the files of sandboxes change their bytes, and they bypass the cache if they can. */
	bool caches_changing_files = config->files && !calls->maps_uncached_files;

	if (!caches_changing_files)
		decline(connection, FUSE_CAP_AUTO_INVAL_DATA);
	/* With no open call, the kernel would truncate its copy of a file without asking. */
	decline(connection, FUSE_CAP_ATOMIC_O_TRUNC);
	/* The kernel allows only a few reads in the background, for the whole mount, and a stalled
	 * sandbox would hold them all. */
	if (config->files)
		decline(connection, FUSE_CAP_ASYNC_READ);

	if (caches_changing_files)
		log_debug("fs/ is read through the page cache, as mmap() would not work without");
}

static int attempt_lookup(struct call *call)
{
	int answer = tree_lookup(&call->op);

	if (answer)
		return answer;
	struct fuse_entry_param attributes = attributes_for_lookup(&call->op);

	/* If the kernel does not take the reply, it will never forget the node. */
	if (fuse_reply_entry(call->request, &attributes) != 0)
		tree_forget(call->op.tree, call->op.entry.node, 1);
	return 0;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	calls_serve(request, attempt_lookup, (struct op){ .id = parent, .name = name });
}

static void on_forget(fuse_req_t request, fuse_ino_t node, uint64_t lookups)
{
	tree_forget(tree_of(request), node, lookups);
	fuse_reply_none(request);
}

static int attempt_getattr(struct call *call)
{
	struct op *op = &call->op;
	int answer = op->node->type->stat(op);

	if (answer)
		return answer;
	struct stat attributes = attributes_for_stat(op);

	fuse_reply_attr(call->request, &attributes, clock_seconds(op->entry.attribute_lease));
	return 0;
}

/* The kernel passes @file only when it asks on behalf of read() or lseek(). */
static void on_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	struct op op = { .id = node, .about_to_read = file != NULL };

	calls_serve(request, attempt_getattr, op);
}

/* The shell's > empties a file before it writes. For a writable file that succeeds, and changes
 * nothing. */
static void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat *attributes, int which,
		       struct fuse_file_info *file)
{
	bool empties = (which & FUSE_SET_ATTR_SIZE) && attributes->st_size == 0;

	(void)file;
	if (empties && tree_is_writable(tree_of(request), node))
		calls_serve(request, attempt_getattr, (struct op){ .id = node });
	else
		fuse_reply_err(request, EROFS);
}

static int attempt_readlink(struct call *call)
{
	struct op *op = &call->op;
	const struct node_type *type = op->node->type;

	if (!type->read_link)
		return EINVAL;
	int answer = type->read_link(op);

	if (answer)
		return answer;
	fuse_reply_readlink(call->request, op->bytes.data);
	return 0;
}

static void on_readlink(fuse_req_t request, fuse_ino_t node)
{
	calls_serve(request, attempt_readlink, (struct op){ .id = node });
}

static bool bypasses_page_cache(const struct node_type *type, const struct calls *calls)
{
	/* The cache would cut a write in two where it crosses into a new page. */
	if (type->write)
		return true;
	/* A type that tracks its opens may change its bytes, but mmap() has to go on working. */
	return type->open && calls->maps_uncached_files;
}

static int attempt_open(struct call *call)
{
	struct op *op = &call->op;
	const struct node_type *type = op->node->type;
	int answer = type->open ? type->open(op) : 0;

	if (answer)
		return answer;
	struct fuse_file_info file = {
		.keep_cache = true,
		.direct_io = bypasses_page_cache(type, calls_of(call->request)),
	};

	/* If the kernel does not take the reply, it will never close the file. */
	if (fuse_reply_open(call->request, &file) != 0)
		tree_close(op->tree, op->id);
	return 0;
}

/* After ENOSYS the kernel opens, reads from its cache and closes without asking. That makes a
 * repeated grep -r three times as fast, so the default mount has no open call. */
static void on_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	bool wants_to_write = (file->flags & O_ACCMODE) != O_RDONLY;

	if (calls_of(request)->skips_open)
		fuse_reply_err(request, ENOSYS);
	else if (wants_to_write && !tree_is_writable(tree_of(request), node))
		fuse_reply_err(request, EROFS);
	else
		calls_serve(request, attempt_open, (struct op){ .id = node });
}

static void on_release(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	(void)file;
	tree_close(tree_of(request), node);
	fuse_reply_err(request, 0);
}

static int attempt_read(struct call *call)
{
	struct op *op = &call->op;
	const struct node_type *type = op->node->type;

	if (!type->read)
		return EISDIR;
	int answer = type->read(op);

	if (answer)
		return answer;
	fuse_reply_buf(call->request, op->bytes.data, MIN(op->bytes.size, op->size));
	return 0;
}

/* The kernel names a lock owner only when it reads for a caller, and not for its cache. */
static void on_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	struct op op = {
		.id = node,
		.uncached = file->lock_owner != 0,
		.offset = (uint64_t)offset,
		.size = size,
	};

	assert(size <= LARGEST_READ);
	calls_serve(request, attempt_read, op);
}

static int attempt_write(struct call *call)
{
	struct op *op = &call->op;
	const struct node_type *type = op->node->type;

	if (!type->write)
		return EROFS;
	int answer = type->write(op);

	if (answer)
		return answer;
	fuse_reply_write(call->request, op->bytes.size);
	return 0;
}

/* A page that is written back from a mapping must not count as a write, since no writer waits for
 * its result and the kernel may send it twice. */
static void on_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t size,
		     off_t offset, struct fuse_file_info *file)
{
	struct op op = {
		.id = node,
		.offset = (uint64_t)offset,
		.bytes = { .data = data, .size = size },
	};

	if (file->writepage)
		fuse_reply_err(request, EROFS);
	else
		calls_serve(request, attempt_write, op);
}

/* df hides a file system without blocks, and a monitor takes one without free blocks for full, so
 * the mount claims some. Inside a sandbox it claims none, as any figure would pass for that of the
 * sandbox's disk. */
static void on_statfs(fuse_req_t request, fuse_ino_t id)
{
	const struct node *node = node_find(tree_of(request), id);
	bool is_foreign = node && node->type->is_foreign;
	struct statvfs usage = {
		.f_bsize = CLAIMED_BLOCK_SIZE,
		.f_frsize = CLAIMED_BLOCK_SIZE,
		.f_namemax = NAME_MAX,
	};

	if (!is_foreign) {
		usage.f_blocks = usage.f_bfree = usage.f_bavail = CLAIMED_BLOCKS;
		usage.f_files = usage.f_ffree = CLAIMED_FILES;
	}
	fuse_reply_statfs(request, &usage);
}

/* Without this handler, listing attributes would give EOPNOTSUPP, and tar --xattrs would warn of
 * every file. getxattr is left out on purpose, as the kernel then stops sending it. */
static void on_listxattr(fuse_req_t request, fuse_ino_t node, size_t size)
{
	bool asks_for_size_only = size == 0;

	(void)node;
	if (asks_for_size_only)
		fuse_reply_xattr(request, 0);
	else
		fuse_reply_buf(request, NULL, 0);
}

struct fuse_lowlevel_ops operations_table(void)
{
	struct fuse_lowlevel_ops operations = {
		.init = on_init,
		.lookup = on_lookup,
		.forget = on_forget,
		.getattr = on_getattr,
		.setattr = on_setattr,
		.readlink = on_readlink,
		.open = on_open,
		.release = on_release,
		.read = on_read,
		.write = on_write,
		.statfs = on_statfs,
		.listxattr = on_listxattr,
	};

	readdir_add_handlers(&operations);
	refusals_add_handlers(&operations);
	return operations;
}
