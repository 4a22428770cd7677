#include "fs/guest_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fs/guest_link.h"
#include "fs/guest_node.h"
#include "fs/reader.h"

/* The attributes get no lease: the first bytes that come may show that the size has changed. */
static struct entry regular_entry(const struct node *node, const struct guest_reader *reader)
{
	struct entry entry = guest_node_entry(node, reader->mode, reader->modified, 0);

	entry.size = reader->size;
	return entry;
}

static int regular_stat(struct op *op)
{
	struct guest_node *state = guest_node_use(op->tree, op->node);
	int answer = guests_stat(guests_of(op), state->where, &state->reader, op->about_to_read,
				 &op->demand);

	op->entry = regular_entry(op->node, &state->reader);
	return answer;
}

static int regular_read(struct op *op)
{
	struct guest_node *state = guest_node_use(op->tree, op->node);
	int answer = guests_read(guests_of(op), state->where, &state->reader, op->offset, op->size,
				 &op->demand, &op->bytes);

	if (!op->offset && !state->reader.unsized)
		guest_note_read(op, state->where, true);
	return answer;
}

static void regular_release(struct node *node)
{
	content_unref(((struct guest_node *)node->state)->reader.whole);
	guest_node_release(node);
}

static const struct node_type regular_type = {
	.stat = regular_stat,
	.read = regular_read,
	.is_alive = guest_node_is_alive,
	.release = regular_release,
};

static int fixed_stat(struct op *op)
{
	const struct guest_node *state = guest_node_use(op->tree, op->node);

	op->entry = guest_node_entry(op->node, state->fixed.mode, state->fixed.modified,
				     op->demand.lease);
	op->entry.size = strlen(state->fixed.target);
	return 0;
}

static int fixed_read_link(struct op *op)
{
	op->bytes.data = guest_node_use(op->tree, op->node)->fixed.target;
	return *op->bytes.data ? 0 : EINVAL;
}

static void fixed_release(struct node *node)
{
	free(((struct guest_node *)node->state)->fixed.target);
	guest_node_release(node);
}

/* It has no .read. A special file keeps its true type, so the kernel never asks for its bytes. */
static const struct node_type fixed_type = {
	.stat = fixed_stat,
	.read_link = fixed_read_link,
	.is_alive = guest_node_is_alive,
	.release = fixed_release,
};

static int enter_fixed(struct op *op, const char *name, struct guest_path where,
		       const struct envd_entry *told)
{
	char target[PATH_MAX] = "";

	if (S_ISLNK(told->mode))
		guest_link_rewrite(where.path, told->target, target);
	struct node *node = node_add(op->tree, &fixed_type, op->node, name);
	struct guest_node *state = guest_node_attach(op->tree, node, op->node, strlen(target));

	state->fixed.mode = told->mode;
	state->fixed.modified = told->modified;
	state->fixed.target = xstrdup(target);
	op->entry = guest_node_entry(node, told->mode, told->modified, op->demand.lease);
	op->entry.size = strlen(target);
	return 0;
}

/* A file that has to be fetched for its size is fetched if it is looked up by name. A listing
 * hands it out with a lease and a size of 0, so that `ls -l /proc` reads nothing. */
int guest_file_enter(struct op *op, struct guest_path where, const struct guest_entry *found)
{
	const char *name = strrchr(where.path, '/') + 1;

	if (!S_ISREG(found->entry->mode))
		return enter_fixed(op, name, where, found->entry);
	struct guest_reader reader =
		reader_new(found, where.path, op->tree->config->ttl, op->demand.now);

	if (op->demand.passive && !reader.unsized)
		return PENDING;
	struct node *node = node_add(op->tree, &regular_type, op->node, name);

	reader.lazy = op->demand.passive;
	guest_node_attach(op->tree, node, op->node, 0)->reader = reader;
	op->entry = regular_entry(node, &reader);
	op->entry.name_lease = reader.lazy ? op->demand.lease : 0;
	return 0;
}
