#include "vfs/generated.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What a file that could not be fetched claims as its size. As in /sys, tools then read it. */
#define NOMINAL_SIZE 4096

struct reading {
	struct generated file;
	struct memo *memo;
	char *sandbox_id;
	struct content *content; /* NULL until the first stat() */
	uint64_t origin;	 /* where in the content this reader's file begins */
	int error;		 /* in place of content */
	struct buffer beginning; /* the header and what follows it, in one piece for a read */
};

static size_t header_size(const struct reading *reading)
{
	return reading->file.header ? strlen(reading->file.header) : 0;
}

/* A follower outlasts an outage: its file just stops growing for a while. */
static int follow(struct tree *tree, struct reading *reading, struct demand *demand)
{
	struct source source = { &reading->file, reading->sandbox_id, reading->memo, true };
	struct content *content = NULL;

	if (reading->file.produce(tree, &source, demand, &content) == PENDING)
		return PENDING;
	if (!content || content == reading->content)
		return 0;
	/* The cache has dropped the reader's copy, and fetched the file again. */
	if (!content_continues(content, reading->content))
		return ESTALE;
	content_unref(reading->content);
	reading->content = content_ref(content);
	return 0;
}

static int bind_content(struct tree *tree, struct reading *reading, struct demand *demand)
{
	struct source source = { &reading->file, reading->sandbox_id, reading->memo, false };
	struct content *content;
	int answer = reading->file.produce(tree, &source, demand, &content);

	if (!answer) {
		reading->content = content_ref(content);
		/* People sum a table up, so it must not be nearly empty after a rotation. */
		reading->origin = reading->file.header ? content->base : content->start;
	}
	/* If stat() failed, a glob would skip this sandbox without a word. Let read() fail. */
	if (answer > 0 && answer != ENOENT && reading->file.live) {
		reading->error = answer;
		return 0;
	}
	return answer;
}

static int generated_stat(struct tree *tree, struct node *node, unsigned member, bool about_to_read,
			  struct demand *demand, struct entry *entry)
{
	struct reading *reading = node->state;
	int answer = 0;

	(void)member;
	if (!reading->content && !reading->error)
		answer = bind_content(tree, reading, demand);
	else if (reading->content && reading->file.grows)
		answer = follow(tree, reading, demand);
	if (answer)
		return answer;

	if (!reading->content) {
		*entry = node_entry(node, FILE_MODE, tree->mounted, 0);
		entry->size = NOMINAL_SIZE;
		return about_to_read ? reading->error : 0;
	}
	*entry = node_entry(node, FILE_MODE, reading->content->modified,
			    reading->file.grows ? demand->lease : LONGEST_LEASE);
	entry->size = header_size(reading) + content_end(reading->content) - reading->origin;
	return 0;
}

static int generated_read(struct tree *tree, const struct node *node, unsigned member,
			  uint64_t offset, size_t size, struct demand *demand, struct span *span)
{
	struct reading *reading = node->state;
	size_t in_header = (size_t)MIN(offset, header_size(reading));

	(void)tree, (void)member, (void)demand;
	if (!reading->content ||
	    !content_read(reading->content, reading->origin + offset - in_header, span))
		return reading->error ? reading->error : ESTALE;
	buffer_free(&reading->beginning);
	if (offset < header_size(reading)) {
		buffer_add_string(&reading->beginning, reading->file.header + in_header);
		buffer_add(&reading->beginning, span->data, MIN(span->size, size));
		*span = (struct span){ reading->beginning.data, reading->beginning.size };
	}
	return 0;
}

static bool generated_is_alive(struct tree *tree, const struct node *node)
{
	const struct reading *reading = node->state;

	return !reading->sandbox_id || cache_knows(tree->cache, reading->sandbox_id);
}

static void generated_release(struct node *node)
{
	struct reading *reading = node->state;

	content_unref(reading->content);
	buffer_free(&reading->beginning);
	free(reading->sandbox_id);
	free(reading);
}

static const struct node_type generated_type = {
	.stat = generated_stat,
	.read = generated_read,
	.is_alive = generated_is_alive,
	.release = generated_release,
};

int generated_enter(struct tree *tree, const struct node *parent, const struct generated *file,
		    struct memo *memo, struct entry *entry)
{
	struct node *node = nodes_add(&tree->nodes, &generated_type, parent, file->name);
	struct reading *reading = node->state = xmalloc(sizeof(*reading));

	*reading =
		(struct reading){ *file, memo,
				  .sandbox_id = *parent->path ? xstrdup(node_name(parent)) : NULL };
	*entry = node_entry(node, FILE_MODE, tree->mounted, 0);
	return 0;
}
