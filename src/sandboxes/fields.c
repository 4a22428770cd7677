#include "sandboxes/fields.h"

#include <stdlib.h>
#include <string.h>

#include "fleet/component.h"

const struct row identity_rows[] = {
	{ .name = "sandboxID", .type = &field_type },
	{ .name = "state", .type = &field_type },
	{ 0 },
};

_Static_assert(FIELD_COUNT < DROPPABLE_MEMBER, "each file needs a member number");

/* If a sandbox's files together are no larger, their text is not kept, but printed again when they
 * are read. The kernel caches the pages, so we need not hold a large fleet twice. */
#define LARGEST_REPRINTED 4096
/* The attributes of a version never change, so only the name needs a short lease. */
#define ATTRIBUTE_LEASE (3600 * SECOND)

/* The state of a node. */
struct fields {
	struct sandbox *sandbox;
	char *text; /* NULL if it is printed again for each read */
	uint32_t offsets[FIELD_COUNT + 1];
};

/* The state of the component. */
struct printer {
	struct row rows[FIELD_COUNT + 1];
	/* A reader wants a sandbox's files one after another, so the text printed last is kept. */
	struct buffer text;
	uint64_t serial; /* of the node that .text belongs to; 0 for none */
};

static void start(void *state, struct tree *tree)
{
	struct printer *printer = state;

	(void)tree;
	for (size_t i = 0; i < FIELD_COUNT; i++)
		printer->rows[i] =
			(struct row){ .name = sandbox_fields[i].name, .type = &field_type };
}

static void stop(void *state)
{
	struct printer *printer = state;

	buffer_free(&printer->text);
}

const struct component fields_component = {
	.size = sizeof(struct printer),
	.start = start,
	.stop = stop,
};

void fields_add_rows(struct tree *tree, const struct node_type *parent)
{
	struct printer *printer = component_state(tree, &fields_component);

	rows_add(tree, parent, printer->rows);
}

static struct fields *fields_of(const struct node *node)
{
	return node->state;
}

/* Lends the printer, which then has the text of @node. */
static struct printer *print_fields(struct tree *tree, const struct node *node)
{
	struct printer *printer = component_state(tree, &fields_component);
	struct fields *fields = fields_of(node);

	if (printer->serial != node->serial)
		sandbox_print_fields(fields->sandbox, &printer->text, fields->offsets);
	printer->serial = node->serial;
	return printer;
}

static void add_fields(struct tree *tree, struct node *node, struct sandbox *sandbox)
{
	struct fields *fields = xzalloc(sizeof(*fields));

	fields->sandbox = sandbox_ref(sandbox);
	node->state = fields;

	struct printer *printer = print_fields(tree, node);

	if (printer->text.size > LARGEST_REPRINTED) {
		fields->text = buffer_take(&printer->text);
		printer->serial = 0;
	}
}

/* The mtime of endAt is its value, so that find can select sandboxes by their expiry. */
static struct timespec modification_time(const struct sandbox *sandbox, const char *name)
{
	return strcmp(name, "endAt") == 0 ? sandbox->ends : sandbox_changed(sandbox, name);
}

static size_t size_of(const struct fields *fields, unsigned member)
{
	return fields->offsets[member + 1] - fields->offsets[member];
}

static struct entry entry_for(const struct node *node, unsigned member)
{
	const char *name = sandbox_fields[member].name;
	const struct fields *fields = fields_of(node);
	struct timespec modified = modification_time(fields->sandbox, name);
	struct entry entry = node_entry(node, FILE_MODE, modified, ATTRIBUTE_LEASE);

	entry.node |= member;
	entry.inode = hash_append(node->inode, name, strlen(name));
	entry.size = size_of(fields, member);
	return entry;
}

static int field_stat(struct op *op)
{
	op->entry = entry_for(op->node, op->member);
	return 0;
}

static int field_read(struct op *op)
{
	const struct fields *fields = fields_of(op->node);
	const char *text = fields->text;
	size_t size = size_of(fields, op->member);
	size_t skipped = (size_t)MIN(op->offset, size);

	if (!text)
		text = print_fields(op->tree, op->node)->text.data;
	op->bytes = (struct span){
		.data = text + fields->offsets[op->member] + skipped,
		.size = size - skipped,
	};
	return 0;
}

static bool field_is_alive(struct tree *tree, const struct node *node)
{
	return fleet_knows(fleet_of(tree), fields_of(node)->sandbox->id);
}

static void field_release(struct node *node)
{
	sandbox_unref(fields_of(node)->sandbox);
	free(fields_of(node)->text);
	free(node->state);
}

const struct node_type field_type = {
	.format = S_IFREG,
	.stat = field_stat,
	.read = field_read,
	.is_alive = field_is_alive,
	.release = field_release,
};

/* The node is filed under the empty name, so its path ends in a slash. A member's inode number is
 * then the hash of that path continued with the member's name. */
int fields_enter(struct op *op, const struct row *row, struct sandbox *sandbox)
{
	struct node *node = node_find_child(op->tree, op->node, "");

	if (node && fields_of(node)->sandbox != sandbox)
		node_retire(op->tree, node);
	node = node_share(op->tree, &field_type, op->node, "");
	if (!node->state)
		add_fields(op->tree, node, sandbox);
	op->entry = entry_for(node, sandbox_field_number(row->name));
	op->entry.name_lease = op->demand.lease;
	return 0;
}
