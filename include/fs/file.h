/* What the rest of the daemon knows of a file inside a sandbox. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/content.h"
#include "fs/envd_listing.h"

#define GUEST_MOST_RANGES 24

struct guest_path {
	const char *id;	  /* of the sandbox */
	const char *path; /* absolute and shorter than PATH_MAX, or "" for the root */
};

struct guest_entry {
	const struct envd_entry *entry; /* on loan until the next call into the cache */
	nanos fetched;
};

/* One reader's view of a regular file. Its owner reads the first four fields, may set .lazy, and
 * ends it with content_unref(.whole). */
struct guest_reader {
	mode_t mode;
	struct timespec modified;
	uint64_t size;
	bool unsized; /* its size is known only once it has been fetched whole */
	bool lazy;    /* an unsized file is fetched only when it is about to be read */
	struct content *whole;
	int error; /* why .whole could not be fetched */

	uint64_t version; /* a hash of the size and mtime in the file's entry */
	nanos checked;	  /* when the sandbox last confirmed that version */
	nanos oldest;	  /* bytes that were asked for before this are not served */
	nanos begun;	  /* when the first bytes of this version were served, or 0 */
	bool overtaken;	  /* the first range gave another file size than the entry */
	uint64_t date;	  /* a hash of the first range's Last-Modified */
	uint64_t reached; /* where the latest read ended */
	uint64_t ending;  /* a hash of the last page, once that has been served */

	uint64_t start;			    /* of the first range that is planned */
	uint32_t ranges[GUEST_MOST_RANGES]; /* their sizes; each begins where the last ends */
	unsigned planned;
	size_t window; /* how far to read ahead */
};
