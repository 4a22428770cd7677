/* Files whose content is made, or fetched, when someone looks: the tables, the live files.
 *
 * Each lookup gets a node of its own, at once, and the first stat() gives that node its content.
 * So the wait blocks no directory, and readers of a growing file do not share a page cache. */
#pragma once
#include "vfs/node.h"

/* What a file of the root keeps from one reader to the next. The root frees the content. */
struct memo {
	struct content *content;
	uint64_t version; /* of the listing that it was made from */
};

struct source {
	const struct generated *file;
	const char *sandbox_id; /* NULL in the root */
	struct memo *memo;	/* NULL outside the root */
	bool following;		/* a reader is back for more */
};

struct generated {
	const char *name;
	/* Answers @demand. With 0, *@content is on loan until the next cache_run(). */
	int (*produce)(struct tree *tree, const struct source *source, struct demand *demand,
		       struct content **content);
	unsigned which; /* for .produce */
	bool grows;
	bool live;	    /* it costs a request of its own */
	const char *header; /* a line that comes before the content; may be NULL */
};

/* Completes the lookup of @file in @parent, which is the root or a sandbox's directory. @file is
 * copied. */
int generated_enter(struct tree *tree, const struct node *parent, const struct generated *file,
		    struct memo *memo, struct entry *entry);
