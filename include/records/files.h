/* The live files, each of which costs a request of its own: logs, histories, metrics and
 * detail.json. A file is a row and the type of the resource behind it, whose key is a sandbox's
 * ID, or "" for the whole team. */
#pragma once
#include "vfs/row.h"

extern const struct component records_component;
/* Those that a sandbox keeps after it has ended. */
extern const struct row lasting_rows[];
extern const struct resource_type logs_type, history_type;

/* As resource_get(). With 0, *@content is on loan. */
int records_get(struct tree *tree, const struct resource_type *type, const char *id,
		struct demand *demand, struct content **content);
/* The filters judge an event by the sandboxes in the listing, so with a filter this demands that.
 */
int records_demand_filter_basis(struct tree *tree, struct demand *demand);
