#include "fs/descriptor.h"

#include <errno.h>

#include "fs/file_log.h"

/* A follower looks its file's name up just after it has polled its descriptor. This leaves time
 * for the lookups of the directories on the way. */
#define LOOKUP_FOLLOWS_POLL_WITHIN (5 * SECOND)
/* A reader, with an allowance for its node and its paths. */
#define RECORD_SIZE (sizeof(struct reader) + 1024)

static struct remote *remote_of(const struct descriptor *descriptor)
{
	return descriptor->reader->version.remote;
}

static void note_call(struct descriptor *descriptor, const struct op *op, bool is_stat)
{
	descriptor->thread = op->pid;
	descriptor->used = op->demand.now;
	descriptor->last_call_was_stat = is_stat;
	LIST_REMOVE(descriptor, link);
	LIST_INSERT_HEAD(&remote_of(descriptor)->descriptors, descriptor, link);
}

void descriptor_note_stat(struct descriptor *descriptor, const struct op *op)
{
	note_call(descriptor, op, true);
}

void descriptor_note_read(struct descriptor *descriptor, const struct op *op)
{
	note_call(descriptor, op, false);
}

int descriptor_add(struct descriptor *descriptor, const char *name, const struct op *op)
{
	struct remote *remote = remote_of(descriptor);

	if (!open_memory_reserve(&remote->remotes->open_memory, RESERVED_FOR_RECORD, RECORD_SIZE,
				 &remote->fault))
		return ENOMEM;
	descriptor->name_hash = hash_string(name);
	LIST_INSERT_HEAD(&remote->descriptors, descriptor, link);
	note_call(descriptor, op, false);
	return 0;
}

void descriptor_remove(struct descriptor *descriptor)
{
	LIST_REMOVE(descriptor, link);
	open_memory_unreserve(&remote_of(descriptor)->remotes->open_memory, RESERVED_FOR_RECORD,
			      RECORD_SIZE);
}

/* Lends the descriptor of @name that the caller of @op has used last, or gives NULL. The list is in
 * that order. */
static struct descriptor *callers_descriptor(const struct op *op, struct remote *remote,
					     const char *name)
{
	uint64_t name_hash = hash_string(name);
	struct descriptor *descriptor;

	LIST_FOREACH (descriptor, &remote->descriptors, link)
		if (descriptor->name_hash == name_hash && descriptor->thread == op->pid)
			return descriptor;
	return NULL;
}

bool descriptor_is_held_by_caller(const struct op *op, struct remote *remote, const char *name)
{
	return callers_descriptor(op, remote, name) != NULL;
}

static bool has_just_polled(const struct descriptor *descriptor, const struct op *op)
{
	return op->demand.since - descriptor->used < LOOKUP_FOLLOWS_POLL_WITHIN;
}

/* Makes the descriptor's version no older than @asked, unless it agrees with @info anyway. */
static int catch_up_with(const struct descriptor *descriptor, const struct file_info *info,
			 nanos asked, struct demand *demand)
{
	struct reader *reader = descriptor->reader;

	if (file_is_same_version(&reader->version.info, info))
		return 0;
	return reader_refresh(reader, asked, demand);
}

/* Whether the caller of @op should stay with its own descriptor. It would otherwise miss the rest
 * of a rotated file, or read a shorter successor twice. */
static bool should_stay_with(const struct descriptor *own, const struct op *op)
{
	const struct version *version = &own->reader->version;

	if (follower_has_unread_rest(version) && has_just_polled(own, op))
		return true;
	return !version_needs_new_inode(version);
}

/* The map holds each number in place of a pointer. A path that is not in it has generation 0. */
static uint64_t stored_generation(const struct remote *remote, uint64_t name_hash)
{
	return (uintptr_t)map_find(&remote->generations, name_hash, NULL, NULL);
}

static void advance_generation(struct remote *remote, uint64_t name_hash)
{
	void *stored = map_find(&remote->generations, name_hash, NULL, NULL);

	map_remove(&remote->generations, name_hash, stored);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	map_add(&remote->generations, name_hash, (void *)((uintptr_t)stored + 1));
}

/* Advances the generation of @name if a descriptor has that one open, and is of an older file than
 * the one that @info describes. */
static int update_generation(struct remote *remote, const char *name, const struct file_info *info,
			     nanos asked, struct demand *demand)
{
	uint64_t name_hash = hash_string(name);
	uint64_t generation = stored_generation(remote, name_hash);
	const struct descriptor *descriptor;

	LIST_FOREACH (descriptor, &remote->descriptors, link) {
		if (descriptor->name_hash != name_hash || descriptor->generation != generation)
			continue;

		int answer = catch_up_with(descriptor, info, asked, demand);

		if (answer)
			return answer;
		if (version_needs_new_inode(&descriptor->reader->version)) {
			advance_generation(remote, name_hash);
			file_log(remote, name, "gets a new inode number",
				 "it has been replaced while it is open");
			return 0;
		}
	}
	return 0;
}

int descriptor_choose_generation(struct op *op, struct remote *remote, const char *name,
				 const struct file_info *info, nanos asked, uint64_t *generation)
{
	const struct descriptor *own = callers_descriptor(op, remote, name);
	int answer = own ? catch_up_with(own, info, asked, &op->demand) : 0;

	if (answer)
		return answer;
	if (own && should_stay_with(own, op)) {
		*generation = own->generation;
		return 0;
	}
	answer = update_generation(remote, name, info, asked, &op->demand);
	*generation = stored_generation(remote, hash_string(name));
	return answer;
}

int descriptor_find_renamed(struct op *op, struct remote *remote, const char *name, nanos asked,
			    const struct descriptor **renamed)
{
	const struct descriptor *own = callers_descriptor(op, remote, name);

	/* Only tail's own sequence of calls is shown a name that is gone. */
	if (!own || !own->last_call_was_stat || !has_just_polled(own, op))
		return ENOENT;

	int answer = reader_refresh(own->reader, asked, &op->demand);

	if (answer)
		return answer;
	if (!follower_has_unread_rest(&own->reader->version))
		return ENOENT;
	*renamed = own;
	return 0;
}
