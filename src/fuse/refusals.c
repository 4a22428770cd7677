#include "fuse/refusals.h"

#include <errno.h>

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

void refusals_add_handlers(struct fuse_lowlevel_ops *operations)
{
	operations->mknod = on_mknod;
	operations->mkdir = on_mkdir;
	operations->unlink = on_remove;
	operations->rmdir = on_remove;
	operations->symlink = on_symlink;
	operations->rename = on_rename;
	operations->link = on_link;
	operations->setxattr = on_setxattr;
	operations->removexattr = on_remove;
	operations->fallocate = on_fallocate;
}
