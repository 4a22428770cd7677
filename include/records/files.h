/* The live files, each of which costs a request of its own: logs, histories, metrics and
 * detail.json. A file is a row and the type of the resource behind it. */
#pragma once
#include "vfs/row.h"

extern const struct component records_component;
/* Those that a sandbox keeps after it has ended. */
extern const struct row lasting_rows[];

/* As resource_get(), in the pool that @type belongs in. Any journal may be read with it. */
int records_get(struct op *op, const struct resource_type *type, const char *key,
		struct resource **found);
/* As event_demand_filter(). Call it before reading the history of a sandbox that is not known. */
int records_demand_filter(struct op *op);
