#include "sandboxes/fields.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "fleet/component.h"

struct field {
	const char *key;  /* in the sandbox's row */
	const char *none; /* for a JSON file: what it holds if the row lacks the key */
};

/* clang-format off */
#define FIELD(name) { name, &field_type, .data = &(const struct field){ .key = (name) } }
#define JSON_FIELD(key, none) \
	{ key ".json", &field_type, .data = &(const struct field){ key, none } }
/* clang-format on */

const struct row field_rows[] = {
	FIELD("alias"),
	FIELD("clientID"),
	FIELD("cpuCount"),
	FIELD("diskSizeMB"),
	FIELD("endAt"),
	FIELD("envdVersion"),
	FIELD("memoryMB"),
	JSON_FIELD("metadata", "{}"),
	FIELD("sandboxID"),
	FIELD("startedAt"),
	FIELD("state"),
	FIELD("template"),
	FIELD("templateID"),
	JSON_FIELD("volumeMounts", "[]"),
	{ 0 },
};

const struct row identity_rows[] = {
	{ "sandboxID", .type = &field_type },
	{ "state", .type = &field_type },
	{ 0 },
};

#define FIELD_COUNT (COUNT_OF(field_rows) - 1)
_Static_assert(FIELD_COUNT < DROPPABLE_MEMBER, "each file needs a member number");

/* If a sandbox's files together are no larger, their text is not kept, but printed again when they
 * are read. The kernel caches the pages, so we need not hold a large fleet twice. */
#define LARGEST_REPRINTED 4096

/* The state of a node. */
struct fields {
	struct sandbox *sandbox;
	char *text;			   /* NULL if it is printed again for each read */
	uint32_t offsets[FIELD_COUNT + 1]; /* the limits on a reply keep them in range */
};

/* A reader wants a sandbox's files one after another, so the text printed last is kept. */
struct last_printed {
	uint64_t serial; /* of the node; 0 for none */
	struct buffer text;
};

static void stop(void *last)
{
	buffer_free(&((struct last_printed *)last)->text);
}

const struct component fields_component = { .size = sizeof(struct last_printed), .stop = stop };

static struct fields *fields_of(const struct node *node)
{
	return node->state;
}

/* Appends a file's content without the final newline. */
static void print_field(struct buffer *out, const struct field *field,
			const struct sandbox *sandbox, const cJSON *row)
{
	const cJSON *value = json_get(row, field->key);

	if (strcmp(field->key, "state") == 0) /* an older server's row has none */
		text_add_line(out, sandbox->state);
	else if (!field->none)
		json_print_line(out, value);
	else if (value && !cJSON_IsNull(value))
		json_print_pretty(out, value);
	else
		buffer_add_string(out, field->none);
}

static struct last_printed *print_fields(struct tree *tree, const struct node *node)
{
	struct last_printed *last = component_state(tree, &fields_component);
	struct fields *fields = fields_of(node);

	if (last->serial == node->serial)
		return last;
	cJSON *row = sandbox_parse_row(fields->sandbox);

	buffer_cut(&last->text, 0);
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		print_field(&last->text, field_rows[i].data, fields->sandbox, row);
		buffer_add_string(&last->text, last->text.size > fields->offsets[i] ? "\n" : "");
		fields->offsets[i + 1] = (uint32_t)last->text.size;
	}
	cJSON_Delete(row);
	last->serial = node->serial;
	return last;
}

static void add_fields(struct tree *tree, struct node *node, struct sandbox *sandbox)
{
	node->state = xzalloc(sizeof(struct fields));
	fields_of(node)->sandbox = sandbox_ref(sandbox);
	struct last_printed *last = print_fields(tree, node);

	if (last->text.size > LARGEST_REPRINTED) {
		fields_of(node)->text = buffer_take(&last->text);
		last->serial = 0;
	}
}

/* The attributes never change, and so only the name needs a short lease. */
static struct entry entry_for(const struct node *node, unsigned member)
{
	const char *name = field_rows[member].name;
	const struct field *field = field_rows[member].data;
	const struct fields *fields = fields_of(node);
	struct timespec modified = strcmp(field->key, "endAt") == 0
					   ? fields->sandbox->ends
					   : sandbox_changed(fields->sandbox, field->key);
	struct entry entry = node_entry(node, FILE_MODE, modified, 3600 * SECOND);

	entry.node |= member;
	entry.inode = hash_append(node->inode, name, strlen(name));
	entry.size = fields->offsets[member + 1] - fields->offsets[member];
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
	const char *text =
		fields->text ? fields->text : print_fields(op->tree, op->node)->text.data;
	const uint32_t *offsets = fields->offsets + op->member;
	size_t size = offsets[1] - offsets[0], skipped = (size_t)MIN(op->offset, size);

	op->bytes = (struct span){ text + offsets[0] + skipped, size - skipped };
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
	unsigned member = 0;

	while (strcmp(field_rows[member].name, row->name) != 0)
		member++;
	if (node && fields_of(node)->sandbox != sandbox)
		node_retire(op->tree, node);
	node = node_share(op->tree, &field_type, op->node, "");
	if (!node->state)
		add_fields(op->tree, node, sandbox);
	op->entry = entry_for(node, member);
	op->entry.name_lease = op->demand.lease;
	return 0;
}
