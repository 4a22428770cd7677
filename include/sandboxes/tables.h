/* sandboxes.tsv and sandboxes.jsonl, which give the whole fleet in one read. */
#pragma once
#include "vfs/generated.h"

/* A table's .which. */
enum table {
	TABLE_TSV,
	TABLE_JSONL,
};

int tables_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content);
