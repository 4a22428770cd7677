/* What the rest of the daemon knows of a live file: one that costs a request of its own. */
#pragma once
#include <stdbool.h>

#define MOST_LIVE_KINDS 8
/* A file that grows starts anew at this size. */
#define GROWING_FILE_LIMIT ((size_t)16 << 20)
/* Stands in for a sandbox's ID where a live file is about the whole team. */
#define WHOLE_TEAM ""

/* The directories that can have live files. */
enum live_place {
	IN_ROOT = 1,
	IN_SANDBOX = 2,
	IN_GONE = 4, /* that of a sandbox which has ended */
};

struct live_file {
	const char *name;
	unsigned places;    /* a set of enum live_place */
	bool grows;	    /* each fetch appends to it */
	const char *header; /* a line that each reader gets before the content; may be NULL */
};
