/* A scan guesses at the entries of one directory: first at its small files, and then at its
 * subdirectories, each of which gets a scan of its own. Not every tool reads in the order of a
 * listing, so a scan begins where the reader is, and wraps around.
 *
 * Scans pay for their guesses with credit, which the reader's visits earn. That limits how far they
 * get ahead of the reader, and so how many guesses can be wasted. */
#pragma once
#include "fs/query.h"
#include "fs/traversal.h"

/* The scans that run ahead of one kind of visit. Those for directories fetch only listings. It must
 * not move once initialised, and its fields are the module's own. */
struct scanner {
	struct remote *remote;
	struct traversal *traversal;
	enum visit_kind kind;
	TAILQ_HEAD(scans, scan) scans; /* nearest to the reader first */
	size_t count;
	long credit;
	nanos last_visit;
};

/* How well the guesses have served a visit. */
enum timing {
	TIMING_LATE,	/* the reader has to wait */
	TIMING_IN_TIME, /* the answer was ready */
	TIMING_EARLY,	/* the answer was ready, but has used up half of its ttl */
};

enum reach {
	REACH_FILES,	      /* only the files of the directory itself */
	REACH_SUBDIRECTORIES, /* everything below it as well */
};

void scanner_init(struct scanner *scanner, struct remote *remote, struct traversal *traversal,
		  enum visit_kind kind);
/* Frees the scans, and gives the scanner its first credit. Call it before the traversal is cleared,
 * because the scans point to its places. */
void scanner_reset(struct scanner *scanner, nanos now);

/* Whether a file is among those that scans fetch. */
bool scanner_covers_file(const char *path, const struct file_info *info);
/* Adds the credit for a visit that needs a listing, with a @size of 0, or so many bytes. */
void scanner_earn(struct scanner *scanner, enum timing timing, uint64_t size, nanos now);
/* Begins a scan of @place at the entry @name, in place of any that is under way there. It goes
 * straight after the scan @after, or first if that is NULL. The result is for use as @after. */
struct scan *scanner_begin(struct scanner *scanner, struct scan *after, struct place *place,
			   const char *name, enum reach reach);
/* Sends the guesses for which there is credit and room. */
void scanner_run(struct scanner *scanner, nanos now);
