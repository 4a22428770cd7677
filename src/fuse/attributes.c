#include "fuse/attributes.h"

/* The unit of st_blocks, on every file system. */
#define STAT_BLOCK 512

/* Inside the daemon an inode number is a hash of 64 bits. Programs get one that JavaScript's
 * numbers and SQLite's signed integers hold exactly, and never 0, which readdir() would skip. */
static ino_t public_inode(uint64_t inode)
{
	const uint64_t largest = (UINT64_C(1) << 53) - 1;

	return inode % largest + 1;
}

struct stat attributes_for_stat(const struct op *op)
{
	const struct entry *entry = &op->entry;
	/* With fewer blocks than its size needs, tools would take a file for sparse. */
	uint64_t blocks = (entry->size + STAT_BLOCK - 1) / STAT_BLOCK;

	return (struct stat){
		.st_ino = public_inode(entry->inode),
		.st_mode = entry->mode,
		/* For a directory, this tells find that subdirectories are not counted. */
		.st_nlink = 1,
		.st_uid = op->tree->config->uid,
		.st_gid = op->tree->config->gid,
		.st_size = (off_t)entry->size,
		.st_blocks = (blkcnt_t)blocks,
		.st_atim = entry->modified,
		.st_mtim = entry->modified,
		.st_ctim = entry->modified,
	};
}

struct fuse_entry_param attributes_for_lookup(const struct op *op)
{
	return (struct fuse_entry_param){
		.ino = op->entry.node,
		.attr = attributes_for_stat(op),
		.attr_timeout = clock_seconds(op->entry.attribute_lease),
		.entry_timeout = clock_seconds(op->entry.name_lease),
	};
}

struct fuse_entry_param attributes_for_listing(const struct child *child)
{
	return (struct fuse_entry_param){
		.attr = { .st_ino = public_inode(child->inode), .st_mode = child->type },
	};
}
