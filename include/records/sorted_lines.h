/* The lines of runs.tsv and top.tsv are not made in the order in which they are shown. This module
 * collects a table's lines, and then prints them by rank, lowest first. Lines of the same rank go
 * by their first cell, and those that share that too stay in the order of their making. */
#pragma once
#include "base/alloc.h"
#include "base/buffer.h"

struct ranked_line {
	double rank;
	size_t offset; /* in .text */
	const char *text;
};

/* All zeroes is empty. The owner ends it with sorted_lines_free(). */
struct sorted_lines {
	struct buffer text; /* each line but the last ends in a NUL */
	VECTOR(struct ranked_line) lines;
};

/* Begins a line, and lends the buffer to which the caller appends its cells, without a newline. */
struct buffer *sorted_lines_add(struct sorted_lines *table, double rank);
/* Appends the lines to @out, each with a newline before it, so that they follow a header. */
void sorted_lines_print(struct sorted_lines *table, struct buffer *out);
void sorted_lines_free(struct sorted_lines *table);
