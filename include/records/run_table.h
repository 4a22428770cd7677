/* Holds the lines of runs.tsv while runs.c finds the runs. This module knows the table's columns,
 * its order and its limit, and gives each template its name. */
#pragma once
#include "records/cells.h"
#include "records/sorted_lines.h"

struct run {
	struct cells cells; /* of the event that ends it; only the lasting ones if there is none */
	const char *outcome;
	const char *build;  /* may be NULL */
	int64_t start, end; /* microseconds since 1970; either may be UNKNOWN_TIME */
};

struct run_table {
	struct sorted_lines lines;
	struct string_map aliases; /* the cell of a templateID leads to a sandbox with its alias */
};

/* The sandboxes in @listing tell the aliases, and must outlive @table. */
void run_table_init(struct run_table *table, const struct listing *listing);
void run_table_destroy(struct run_table *table);

void run_table_add(struct run_table *table, const struct run *run);
/* Appends the whole file to @out, or fails with EFBIG if it is larger than a history may be. */
bool run_table_print(struct run_table *table, struct buffer *out, struct fault *fault);
