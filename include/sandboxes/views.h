/* The table of views: the ways in which the tree groups sandboxes, such as by state. */
#pragma once
#include "base/buffer.h"
#include "fleet/sandbox.h"

enum {
	VIEW_ALL, /* sandboxes/ itself */
	VIEW_COUNT = 4,
};

struct view {
	const char *name;
	unsigned depth; /* of directories between it and the sandboxes */
	/* Appends each path of @sandbox, with its NUL. NULL where the path is just the ID. */
	void (*add_paths)(struct buffer *out, const struct sandbox *sandbox);
	const char *permanent[2]; /* directories that exist even when empty, as "name/" */
	const char *of_running;	  /* the directory, if any, in which no paused sandbox can be */
};

extern const struct view views[VIEW_COUNT];
