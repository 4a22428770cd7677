#include "ctl/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CTL_MODE (S_IFREG | 0600)

struct handle {
	struct content *outcome; /* what this reader sees; NULL for an empty file */
	bool is_current;	 /* .outcome has been looked up since the last write */
	struct job *job;	 /* of the last write; kept after a failure, to answer a repeat */
	struct buffer written;	 /* the bytes of the last write */
	struct buffer head;	 /* the first part of a write that the kernel has cut in two */
	char id[];
};

static int ctl_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
		    struct demand *demand, struct entry *entry)
{
	struct handle *handle = node->state;

	(void)member, (void)about_to_read, (void)demand;
	if (!handle->is_current) {
		struct content *outcome = cache_command_outcome(tree->cache, handle->id);

		content_unref(handle->outcome);
		handle->outcome = outcome ? content_ref(outcome) : NULL;
		handle->is_current = true;
	}
	*entry = node_entry(node, CTL_MODE,
			    handle->outcome ? handle->outcome->modified : tree->mounted, 0);
	entry->size = handle->outcome ? content_end(handle->outcome) : 0;
	return 0;
}

static int ctl_read(struct tree *tree, const struct node *node, unsigned member, uint64_t offset,
		    size_t size, struct demand *demand, struct span *span)
{
	const struct handle *handle = node->state;

	(void)tree, (void)member, (void)size, (void)demand;
	*span = (struct span){ "", 0 };
	return !handle->outcome || content_read(handle->outcome, offset, span) ? 0 : ESTALE;
}

/* Buffered writers repeat a failed write when they close the file. */
static bool is_repeat(const struct handle *handle, struct span bytes)
{
	return handle->job && handle->written.size == bytes.size &&
	       memcmp(handle->written.data, bytes.data, bytes.size) == 0;
}

static bool ends_line(struct span bytes)
{
	return bytes.size && bytes.data[bytes.size - 1] == '\n';
}

/* The kernel cuts a write in two where it crosses into a new page. That happens to a loop that
 * keeps the file open, and the first part of "resume 10m" must not then run as "resume 1". */
static bool may_be_cut(const struct write *write)
{
	return write->offset && !ends_line(write->bytes) &&
	       (write->offset + write->bytes.size) % (uint64_t)getpagesize() == 0;
}

/* Only a writer that ends its lines is sure to have a second part coming. */
static bool expects_second_part(const struct handle *handle, const struct write *write)
{
	return may_be_cut(write) && !handle->head.size &&
	       ends_line((struct span){ handle->written.data, handle->written.size });
}

static void submit(struct tree *tree, struct handle *handle, const struct write *write)
{
	struct buffer *text = &handle->head;

	buffer_cut(&handle->written, 0);
	buffer_add(&handle->written, write->bytes.data, write->bytes.size);
	buffer_add(text, write->bytes.data, write->bytes.size);
	struct job_request request = {
		handle->id, { text->data, text->size }, write->uid, write->pid, may_be_cut(write),
	};

	cache_command_release(handle->job);
	handle->job = cache_command_submit(tree->cache, &request);
	buffer_free(text);
}

/* The kernel sends one write at a time for each node. */
static int ctl_write(struct tree *tree, struct node *node, const struct write *write,
		     struct demand *demand)
{
	struct handle *handle = node->state;

	if (expects_second_part(handle, write)) {
		buffer_add(&handle->head, write->bytes.data, write->bytes.size);
		return 0;
	}
	if (!is_repeat(handle, write->bytes))
		submit(tree, handle, write);
	int answer = cache_command_demand(handle->job, demand);

	if (!answer) {
		cache_command_release(handle->job);
		handle->job = NULL;
	}
	handle->is_current = false;
	return answer;
}

/* A job that waits for its writer must not lose its node, even if the sandbox is gone. */
static bool ctl_is_alive(struct tree *tree, const struct node *node)
{
	const struct handle *handle = node->state;

	return handle->job || cache_has(tree->cache, handle->id);
}

static void ctl_release(struct node *node)
{
	struct handle *handle = node->state;

	cache_command_release(handle->job);
	content_unref(handle->outcome);
	buffer_free(&handle->written);
	buffer_free(&handle->head);
	free(handle);
}

static const struct node_type ctl_type = {
	.stat = ctl_stat,
	.read = ctl_read,
	.write = ctl_write,
	.is_alive = ctl_is_alive,
	.release = ctl_release,
};

int ctl_enter(struct tree *tree, const struct node *parent, struct entry *entry)
{
	const char *id = node_name(parent);

	if (!cache_has(tree->cache, id))
		return ENOENT;
	struct node *node = nodes_add(&tree->nodes, &ctl_type, parent, CTL_NAME);
	struct handle *handle = node->state = xzalloc(sizeof(*handle) + strlen(id) + 1);

	memcpy(handle->id, id, strlen(id) + 1);
	*entry = node_entry(node, CTL_MODE, tree->mounted, 0);
	return 0;
}
