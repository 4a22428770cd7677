/* An item is a template or a build: one row of a list, which the tree shows as a directory. This
 * module leads from a path under templates/ to the list, the row and the URL that it stands for.
 *
 * Each function that returns an int answers the demand of @op. */
#pragma once
#include "templates/list.h"
#include "vfs/node.h"

/* Initialises the messages of a route that is about one template. */
#define OF_A_TEMPLATE .subject = "template", .if_denied = "check that it is your team's"

/* Whether @node is a template's builds/, or lies below that. */
bool item_is_in_builds(const struct node *node);

/* Gets a list of the template that @op is in. Whatever the answer, *@list is on loan or NULL. */
int item_get_of_template(struct op *op, const struct list_type *type, struct list **list);
/* The same for the list behind the templates/ or builds/ that @op is in. */
int item_get_list(struct op *op, struct list **list);
/* Appends "ID/builds/ID" for the build that @op is in, as part of a URL. */
int item_add_build_path(struct buffer *key, struct op *op);

/* Finds the item called @name in the templates/ or builds/ that @op is in. Whatever the answer,
 * *@item lends what was last seen of it, or is NULL. */
int item_find(struct op *op, const char *name, const cJSON **item);
/* The same for the item that @op is in. */
int item_find_own(struct op *op, const cJSON **item);
/* Returns the createdAt of @item, or else the time of mounting. */
struct timespec item_created_at(const struct op *op, const cJSON *item);
