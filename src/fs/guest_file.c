#include "fs/guest_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fs/guest_link.h"
#include "fs/guest_node.h"
#include "fs/guest_readahead.h"

/* The attributes get no lease: the first bytes that come may show that the size has changed. */
static struct entry regular_entry(const struct node *node, const struct guest_reader *reader)
{
	struct entry entry = guest_node_entry(node, reader->mode, reader->modified, 0);

	entry.size = reader->size;
	return entry;
}

static int regular_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
			struct demand *demand, struct entry *entry)
{
	struct guest_node *state = guest_node_use(tree, node);
	int answer =
		cache_guest_stat(tree->cache, state->where, &state->reader, about_to_read, demand);

	(void)member;
	*entry = regular_entry(node, &state->reader);
	return answer;
}

static int regular_read(struct tree *tree, const struct node *node, unsigned member,
			uint64_t offset, size_t size, struct demand *demand, struct span *span)
{
	struct guest_node *state = guest_node_use(tree, node);
	int answer = cache_guest_read(tree->cache, state->where, &state->reader, offset, size,
				      demand, span);

	(void)member;
	if (!offset && !state->reader.unsized)
		guest_readahead_note(tree, state->where, true, demand);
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

static int fixed_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
		      struct demand *demand, struct entry *entry)
{
	const struct guest_node *state = guest_node_use(tree, node);

	(void)member, (void)about_to_read;
	*entry = guest_node_entry(node, state->fixed.mode, state->fixed.modified, demand->lease);
	entry->size = strlen(state->fixed.target);
	return 0;
}

static int fixed_read_link(struct tree *tree, const struct node *node, unsigned member,
			   struct demand *demand, char target[static PATH_MAX])
{
	(void)member, (void)demand;
	snprintf(target, PATH_MAX, "%s", guest_node_use(tree, node)->fixed.target);
	return *target ? 0 : EINVAL;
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

static int enter_fixed(struct tree *tree, const struct node *parent, const char *name,
		       struct guest_path where, const struct envd_entry *told,
		       struct demand *demand, struct entry *entry)
{
	char target[PATH_MAX] = "";

	if (S_ISLNK(told->mode))
		guest_link_rewrite(where.path, told->target, target);
	struct node *node = nodes_add(&tree->nodes, &fixed_type, parent, name);
	struct guest_node *state = guest_node_attach(tree, node, parent, strlen(target));

	state->fixed.mode = told->mode;
	state->fixed.modified = told->modified;
	state->fixed.target = xstrdup(target);
	return fixed_stat(tree, node, 0, false, demand, entry);
}

/* A file that has to be fetched for its size is fetched if it is looked up by name. A listing
 * hands it out with a lease and a size of 0, so that `ls -l /proc` reads nothing. */
int guest_file_enter(struct tree *tree, const struct node *parent, struct guest_path where,
		     const struct guest_entry *found, struct demand *demand, struct entry *entry)
{
	const char *name = strrchr(where.path, '/') + 1;

	if (!S_ISREG(found->entry->mode))
		return enter_fixed(tree, parent, name, where, found->entry, demand, entry);
	struct guest_reader reader = cache_guest_open(tree->cache, where, found, demand->now);

	if (demand->passive && !reader.unsized)
		return PENDING;
	struct node *node = nodes_add(&tree->nodes, &regular_type, parent, name);

	reader.lazy = demand->passive;
	guest_node_attach(tree, node, parent, 0)->reader = reader;
	*entry = regular_entry(node, &reader);
	entry->name_lease = reader.lazy ? demand->lease : 0;
	return 0;
}
