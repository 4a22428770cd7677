/* A tool such as grep -r never says which tree it is going to read. This module keeps the evidence:
 * where in one sandbox the reader has been, and in what order. It sends no request.
 *
 * A visit is the listing of a directory or the opening of a small file. The two kinds are counted
 * apart, because find makes only the first, and rsync makes the first long before the second. */
#pragma once
#include <stdbool.h>

#include "base/clock.h"
#include "base/string_map.h"

enum visit_kind {
	VISIT_DIRECTORY,
	VISIT_FILE,
	VISIT_KINDS,
};

/* What is known of one directory. It lasts until its traversal is cleared. */
struct place {
	const char *path;     /* absolute, or "" for the root */
	struct place *parent; /* NULL for the root */

	/* These are forgotten when the reader starts over. */
	unsigned visits[VISIT_KINDS]; /* here or below */
	nanos listed;		      /* when the reader last listed it, or 0 */
	nanos first_scanned;	      /* when a scan for directories first came to it, or 0 */
	bool was_read;		      /* the reader has called readdir() on it */

	/* These are kept, so that a second pass knows what the first left out. */
	bool is_entered;			     /* there has been a visit here or below */
	const struct place *last_child[VISIT_KINDS]; /* where the latest visit below it was */
	bool is_out_of_order;			     /* its children were not listed in order */
	unsigned guesses[VISIT_KINDS];		     /* made here or below before it was entered */
};

/* All zeroes is a traversal that has been nowhere. */
struct traversal {
	struct string_map places; /* by path */
	size_t memory;
	nanos began; /* when the reader began, or last started over */
	const struct place *last_listed;
};

/* Forgets everything, and begins anew at @now. */
void traversal_clear(struct traversal *traversal, nanos now);
/* Forgets the visits, for a reader who goes through the same tree again. The directories that it
 * has listed since @recently are taken for the top of its new pass. */
void traversal_start_over(struct traversal *traversal, nanos recently, nanos now);
/* Whether it holds so many places that it should be cleared. */
bool traversal_is_full(const struct traversal *traversal);
/* Lends the place of the directory @path, and adds it and those above it if need be. */
struct place *traversal_place(struct traversal *traversal, const char *path);

/* Notes that the reader is in @place, whether or not that counts as a visit. */
void traversal_move_to(struct traversal *traversal, struct place *place, enum visit_kind kind,
		       nanos now);
/* Whether the directory that was listed last is @place or lies below it. */
bool traversal_is_within(const struct traversal *traversal, const struct place *place);

/* Lends the last name of the path of @place, which is not the root. */
const char *place_name(const struct place *place);
/* Lends the next directory up for which the visits in @place count, or returns NULL. */
struct place *place_above(const struct place *place);
/* Counts a visit that was made @depth levels below @place. */
void place_count_visit(struct place *place, enum visit_kind kind, unsigned depth);
/* Whether the reader seems to make visits of @kind to everything in and below @place. */
bool place_is_walked(const struct place *place, enum visit_kind kind);

/* Whether one more guess of @kind may be made in @place. The reader may never go into a directory,
 * as git never goes into one that it ignores. So few guesses are made there until it does. */
bool place_allows_guess(struct place *place, enum visit_kind kind);
void place_count_guess(struct place *place, enum visit_kind kind);
