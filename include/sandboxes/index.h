/* A view such as by-metadata must list any of its directories quickly, even in a large fleet. So
 * its index holds all its paths in sorted order, such as "user/alice/ID". A directory of the view
 * is then a run of paths that begin alike, which a binary search finds. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/content.h"
#include "fleet/listing.h"

/* A way of grouping sandboxes, such as by state. All zeroes is one group of them all. */
struct view {
	unsigned depth; /* of directories between its top and the sandboxes */
	/* Appends each path of @sandbox, with its NUL. NULL where the path is just the ID. */
	void (*add_paths)(struct buffer *out, const struct sandbox *sandbox);
	const char *permanent[2]; /* directories that exist even when empty, as "name/" */
	const char *of_running;	  /* the directory, if any, in which no paused sandbox can be */
};

extern const struct view ungrouped;

/* Whether the directory @path of @view ("" for the top) lists sandboxes, and not further groups. */
bool view_has_sandboxes_at(const struct view *view, const char *path);

/* An index never changes, and is shared by counting references. */
struct index;

/* Makes *@slot, which is NULL or an index of @view, the index for @listing, and lends that. The
 * owner of the slot ends it with index_unref(). */
struct index *index_update(struct index **slot, const struct view *view, struct listing *listing);
/* Returns an index that is not made from a listing, but of @paths, each of which ends in a NUL. It
 * takes them over. The caller owns the one reference. */
struct index *index_of_paths(struct buffer *paths);
/* NULL is fine. */
void index_unref(struct index *index);
/* Whether @index has @path, as a directory or else as a sandbox. */
bool index_has(struct index *index, const char *path, bool directory);

/* One directory of an index. All zeroes is none. Its names are on loan until the next
 * index_update(). */
struct group {
	struct index *index; /* a reference */
	size_t first, end;
	size_t prefix_length;
	bool of_sandboxes;
};

/* Makes @group the directory @path ("" for the top), releasing what it was. */
void group_set(struct group *group, struct index *index, const char *path);
void group_copy(struct group *group, const struct group *from);
void group_release(struct group *group);
/* Lends the name at *@position, which starts at 0, and moves that on. False at the end. */
bool group_next(const struct group *group, uint64_t *position, struct span *name);

/* For a group of sandboxes: the place of @id, or -1; and the ID at a place, or NULL. */
long group_place_of(const struct group *group, const char *id);
const char *group_id_at(const struct group *group, long place);
