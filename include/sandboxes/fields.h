/* Serves the files that are printed from a sandbox's row in the listing. One node holds all of them
 * for one version of the sandbox, and each file is a member of that node. That is what lets the
 * 420,000 files of a large fleet fit into a few tens of MiB. */
#pragma once
#include "fleet/sandbox.h"
#include "vfs/row.h"

extern const struct component fields_component;
/* The type of the fields' rows. It has no .enter, as only the directory can find the sandbox. */
extern const struct node_type field_type;

/* The two fields that are known of a sandbox which ended before we saw it. */
extern const struct row identity_rows[];

/* Gives each directory of the type @parent a row for each of sandbox_fields. */
void fields_add_rows(struct tree *tree, const struct node_type *parent);
/* Completes the lookup of the field @row, for this version of @sandbox. */
int fields_enter(struct op *op, const struct row *row, struct sandbox *sandbox);
