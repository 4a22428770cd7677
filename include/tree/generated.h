/* Files whose content is made, or fetched, when someone looks: the tables, the live files.
 *
 * Each lookup gets a node of its own, at once, and the first stat() gives that node its content.
 * So the wait blocks no directory, and readers of a growing file do not share a page cache. */
#pragma once
#include "tree/node.h"

struct source {
	const struct generated *file;
	const char *sandbox_id; /* NULL in the root */
	bool following;		/* a reader is back for more */
};

struct generated {
	const char *name;
	/* Answers @demand. With 0, *@content is on loan until the next cache_run(). */
	int (*produce)(struct tree *tree, const struct source *source, struct demand *demand,
		       struct content **content);
	int which; /* for .produce */
	bool grows;
};

/* Completes the lookup of @file in @parent, which is the root or a sandbox's directory. */
int generated_enter(struct tree *tree, const struct node *parent, const struct generated *file,
		    struct entry *entry);
