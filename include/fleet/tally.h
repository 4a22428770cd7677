/* Counts the rows of one pass over the list, before the mount's own filters. It also keeps their
 * start times, which tell the next pass how to divide the list. */
#pragma once
#include <cJSON.h>
#include <stdint.h>

#include "config/config.h"

/* Rising start times, in microseconds, that divide a list into ranges of just under a page. The
 * owner frees .items. */
struct boundaries {
	int64_t *items;
	size_t count, capacity;
};

/* All zeroes is empty. Others may read the fields. */
struct tally {
	size_t rows;	/* that have a usable ID */
	size_t skipped; /* that have none, but have a state that was asked for */
	size_t skipped_without_state;
	bool has_other_state; /* the server has sent a row in a state that was not asked for */
	/* The highest hash of an ID. Two passes that got the same rows agree in it, and almost
	 * always still do if a few sandboxes came or went in between. */
	uint64_t signature;
	VECTOR(int64_t) starts;
};

/* Counts @row of a pass that asked for @states. @start is its startedAt, or ANY_TIME. */
void tally_add(struct tally *tally, enum states states, const cJSON *row, int64_t start);
/* Returns the number of rows that had no usable ID. */
size_t tally_skipped(const struct tally *tally);
/* The same for a pass over the @paused, without the rows that a pass over the running counts too.
 * @running is the tally of such a pass, or NULL. */
size_t tally_skipped_paused(const struct tally *paused, const struct tally *running);
struct boundaries tally_boundaries(struct tally *tally);
/* Empties @tally, and frees its memory. */
void tally_clear(struct tally *tally);
