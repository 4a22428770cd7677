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
	size_t skipped; /* that have none */
	VECTOR(int64_t) starts;
};

/* Counts @row of a pass that asked for @states. @start is its startedAt, or ANY_TIME. */
void tally_add(struct tally *tally, enum states states, const cJSON *row, int64_t start);
struct boundaries tally_boundaries(struct tally *tally);
/* Empties @tally, and frees its memory. */
void tally_clear(struct tally *tally);
