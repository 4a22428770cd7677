/* Serves the directories that list sandboxes, or groups of them: sandboxes/ and the by-* views. A
 * view is a row, and a function that gives a sandbox's paths in it. */
#pragma once
#include "sandboxes/index.h"
#include "vfs/row.h"

/* The lease of sandboxes/, gone/ and each by-* itself. Their mtime moves when their names change,
 * and a stat() of them never waits. */
#define TOP_LEASE SECOND

extern const struct component views_component;
/* The .data of each is its struct view. */
extern const struct row view_rows[];

/* These three serve any type of directory whose names come from an index. The first makes @op's
 * directory the one at @path in @index, with children of the format @type. The others are the
 * type's .next and .unlist. */
void views_list(struct op *op, struct index *index, const char *path, mode_t type);
bool views_next(const struct directory *directory, uint64_t *position, struct child *child);
void views_unlist(struct directory *directory);
