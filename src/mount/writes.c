#include "mount/writes.h"

#include <errno.h>

static void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat *attributes, int which,
		       struct fuse_file_info *file)
{
	(void)node, (void)attributes, (void)which, (void)file;
	fuse_reply_err(request, EROFS);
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

static void on_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t size,
		     off_t offset, struct fuse_file_info *file)
{
	(void)node, (void)data, (void)size, (void)offset, (void)file;
	fuse_reply_err(request, EROFS);
}

void writes_refuse(struct fuse_lowlevel_ops *table)
{
	table->setattr = on_setattr;
	table->mknod = on_mknod;
	table->mkdir = on_mkdir;
	table->unlink = on_remove;
	table->rmdir = on_remove;
	table->symlink = on_symlink;
	table->rename = on_rename;
	table->link = on_link;
	table->write = on_write;
}
