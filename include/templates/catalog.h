/* The catalog is what sandboxes are made from: the team's templates, builds, snapshots and volumes.
 * This component keeps the lists that the API gives of them. items.c shows the first two as
 * directories, and team.c has the tables. Each file but a build's log is printed from a list when
 * it is looked up.
 *
 * Only fields that item_files.c and team.c name are ever shown, so no route here needs
 * a redaction. */
#pragma once
#include "templates/list.h"
#include "vfs/node.h"

extern const struct component catalog_component;

/* The team's templates. Its key is "". */
extern const struct list_type templates_list;

/* The catalog describes the whole team, so a mount that a filter narrows shows none of it. */
bool catalog_is_shown(const struct tree *tree);
/* As list_get(), for the demand of @op. */
int catalog_get(struct op *op, const struct list_type *type, const char *key, struct list **list);
