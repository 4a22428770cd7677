/* What the rest of the daemon knows of a live file: one that costs a request of its own. */
#pragma once
#include <stdbool.h>

#define MOST_LIVE_KINDS 8
/* A file that grows starts anew at this size. */
#define GROWING_FILE_LIMIT ((size_t)16 << 20)

struct live_file {
	const char *name;
	bool grows; /* each fetch appends to it */
};
