/* sandboxes.tsv and sandboxes.jsonl. The file's .which is an enum table. */
#pragma once
#include "tree/generated.h"

int tables_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content);
