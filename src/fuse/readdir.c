#include "fuse/readdir.h"

#include <stdlib.h>

#include "fuse/attributes.h"
#include "fuse/calls.h"

static struct directory *directory_of(const struct fuse_file_info *file)
{
	return (struct directory *)(uintptr_t)file->fh; /* NOLINT(performance-no-int-to-ptr) */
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

	/* If the kernel does not take the reply, it will never close the directory. */
	if (fuse_reply_open(call->request, &file) != 0)
		tree_close_directory(directory);
	return 0;
}

static void on_opendir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	(void)file;
	calls_serve(request, attempt_opendir, (struct op){ .id = node });
}

/* Looks @child up for READDIRPLUS, which spares the kernel a LOOKUP of its own. The attributes are
 * those of now, even if the directory was opened long ago. If getting them would mean waiting, or
 * the kernel may not keep them, the child is listed without them. */
static struct fuse_entry_param look_up_in_passing(const struct op *listing,
						  const struct child *child)
{
	nanos now = listing->demand.now;
	struct op op = {
		.tree = listing->tree,
		.id = listing->id,
		.demand = demand_new(now, now),
		.name = child->name,
	};

	op.demand.passive = true;
	if (tree_resolve(&op) != 0 || tree_lookup(&op) != 0)
		return attributes_for_listing(child);
	if (op.entry.name_lease == 0) {
		tree_forget(op.tree, op.entry.node, 1);
		return attributes_for_listing(child);
	}
	return attributes_for_lookup(&op);
}

/* A reply to READDIR or READDIRPLUS that is being filled. */
struct page {
	const struct call *call;
	bool with_attributes;
	char *bytes;
	size_t used;
};

/* Returns the size of a child's record, and writes the record if @room is enough. The kernel will
 * go on reading from the position @next. */
static size_t write_record(const struct page *page, size_t room, const char *name,
			   const struct fuse_entry_param *attributes, uint64_t next)
{
	fuse_req_t request = page->call->request;
	char *end = page->bytes + page->used;

	if (page->with_attributes)
		return fuse_add_direntry_plus(request, end, room, name, attributes, (off_t)next);
	return fuse_add_direntry(request, end, room, name, &attributes->attr, (off_t)next);
}

/* Returns false if the page has no room for @child. That is checked first, because the kernel
 * would never hear of a lookup that was counted for it. */
static bool add_child(struct page *page, const struct child *child, uint64_t next)
{
	const struct op *op = &page->call->op;
	size_t room = op->size - page->used;
	struct fuse_entry_param attributes = attributes_for_listing(child);
	size_t size = write_record(page, 0, child->name, &attributes, next);
	bool is_dot = next <= DOT_ENTRIES;

	if (size > room)
		return false;
	if (page->with_attributes && !is_dot)
		attributes = look_up_in_passing(op, child);
	page->used += write_record(page, room, child->name, &attributes, next);
	return true;
}

static int reply_with_page(struct call *call, bool with_attributes)
{
	struct op *op = &call->op;
	int answer = op->offset == 0 ? tree_rewind(op) : 0;

	if (answer)
		return answer;
	struct page page = {
		.call = call,
		.with_attributes = with_attributes,
		.bytes = xmalloc(op->size),
	};
	uint64_t position = op->offset;
	struct child child;

	while (tree_next(op->directory, &position, &child))
		if (!add_child(&page, &child, position))
			break;
	fuse_reply_buf(call->request, page.bytes, page.used);
	free(page.bytes);
	return 0;
}

static int attempt_readdir(struct call *call)
{
	return reply_with_page(call, false);
}

static int attempt_readdirplus(struct call *call)
{
	return reply_with_page(call, true);
}

static struct op op_to_read(fuse_ino_t node, size_t size, off_t offset,
			    const struct fuse_file_info *file)
{
	return (struct op){
		.id = node,
		.offset = (uint64_t)offset,
		.size = size,
		.directory = directory_of(file),
	};
}

static void on_readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
		       struct fuse_file_info *file)
{
	calls_serve(request, attempt_readdir, op_to_read(node, size, offset, file));
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
			   struct fuse_file_info *file)
{
	calls_serve(request, attempt_readdirplus, op_to_read(node, size, offset, file));
}

static void on_releasedir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
	(void)node;
	tree_close_directory(directory_of(file));
	fuse_reply_err(request, 0);
}

void readdir_add_handlers(struct fuse_lowlevel_ops *operations)
{
	operations->opendir = on_opendir;
	operations->readdir = on_readdir;
	operations->readdirplus = on_readdirplus;
	operations->releasedir = on_releasedir;
}
