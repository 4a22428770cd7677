/* A history keeps most of an event only as its line of text. This module reads the cells of such a
 * line back, so that runs.tsv can be put together from them, already escaped and formatted.
 *
 * Some cells are lasting: the sandbox's ID, its CPUs, memory, templateID and metadata. They are the
 * same throughout its life, so any of its events can tell them, and so can its row. */
#pragma once
#include "records/event.h"

/* The cells point into text that belongs to someone else. One that tells nothing is empty. */
struct cells {
	struct span at[EVENT_COLUMN_COUNT];
};

/* @line is one that event_print() has made. */
struct cells cells_of_line(const char *line);
/* Returns the lasting cells of @sandbox, whose text replaces what @text held. */
struct cells cells_of_sandbox(const struct sandbox *sandbox, struct buffer *text);
/* Gives @cells each lasting cell of @source that it lacks. */
void cells_fill_gaps(struct cells *cells, const struct cells *source);

/* Returns one cell as a string, which the caller frees. */
char *cells_copy(const struct cells *cells, enum event_column column);
/* Appends one cell. An empty one is "-", or "{}" for the metadata. */
void cells_print(struct buffer *out, const struct cells *cells, enum event_column column);
