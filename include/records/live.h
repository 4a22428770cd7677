/* A live file costs requests of its own, so it is fetched only when it is read. This module puts
 * the live files into the tree: logs, histories, metrics, detail.json, runs.tsv and top.tsv. It
 * also holds the two pools that keep them. Most are just a row and the type of the resource behind
 * it. */
#pragma once
#include "vfs/row.h"

extern const struct component records_component;
/* The live files that a sandbox still has after it has ended. */
extern const struct row lasting_rows[];

/* As resource_get(), in the pool that @type belongs in. Any journal may be read with it. The answer
 * for the detail of a sandbox that does not exist is ENOENT. With ESTALE, *@found is NULL; see
 * evictions.h. */
int records_get(struct op *op, const struct resource_type *type, const char *key,
		struct resource **found);
/* The same for the .produce of a @row whose .data is such a type. */
int records_produce(struct op *op, const struct row *row, const char *key,
		    struct content **content);
