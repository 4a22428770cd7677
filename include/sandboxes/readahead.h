/* A glob asks for the same thing in sandbox after sandbox: bash backwards, other shells and then
 * grep forwards. Each would cost a round trip or more. This module notices a reader that goes from
 * neighbour to neighbour, and has the next sandboxes fetched ahead of it. A glob over templates
 * is served in the same way. */
#pragma once
#include "sandboxes/index.h"
#include "vfs/node.h"

/* What is read in each sandbox, and how far to read ahead. */
struct pattern {
	uint64_t key;	   /* tells what is read, whichever sandbox it is read in */
	nanos lifetime;	   /* how long a fetch stays fresh */
	long longest_step; /* how far apart two sandboxes may be and still count as neighbours */
	long growth, most; /* how many more to fetch ahead with each step, and the limit */
	bool only_listed;  /* stay within the directory of sandboxes that was listed last */
	/* Fetches the same thing in the sandbox @id. */
	void (*prefetch)(void *context, const char *id, nanos now);
	void *context;
};

extern const struct component readahead_component;

/* Call it when a directory of sandboxes is opened, as a reader will visit the names it got. */
void readahead_note_listed(struct tree *tree, const struct group *group, nanos now);
/* Call it each time that @op, which reads @pattern in the sandbox @id, is tried. */
void readahead_note_read(const struct op *op, const struct pattern *pattern, const char *id);
/* The same for a @resource of the API whose key is the ID. At most @most are fetched ahead. */
void readahead_note_resource(const struct op *op, struct resource *resource, long most);
