#include "fuse/writes.h"

#include <errno.h>

#include "fuse/calls.h"

static int attempt_write(struct tree *tree, const struct call *call, struct demand *demand)
{
	const struct fuse_ctx *caller = fuse_req_ctx(call->request);
	struct write write = { call->payload, call->offset, caller->uid, caller->pid };
	int answer = tree_write(tree, call->node, &write, demand);

	if (!answer)
		fuse_reply_write(call->request, write.bytes.size);
	return answer;
}

/* A page written back from a mapping must not run as a command, since no writer waits for its
 * result and the kernel may send it twice. */
static void on_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t size,
		     off_t offset, struct fuse_file_info *file)
{
	if (file->writepage)
		fuse_reply_err(request, EROFS);
	else
		calls_serve(fuse_req_userdata(request),
			    &(struct call){ request, attempt_write, node, .payload = { data, size },
					    .offset = (uint64_t)offset });
}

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

void writes_add(struct fuse_lowlevel_ops *table)
{
	table->write = on_write;
	table->mknod = on_mknod;
	table->mkdir = on_mkdir;
	table->unlink = on_remove;
	table->rmdir = on_remove;
	table->symlink = on_symlink;
	table->rename = on_rename;
	table->link = on_link;
	table->setxattr = on_setxattr;
	table->removexattr = on_remove;
	table->fallocate = on_fallocate;
}
