#include "sandboxes/field_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"

/* Each printer appends a file's content without the final newline; nothing makes an empty file. */

static void print_field(struct buffer *out, const struct sandbox *sandbox, const cJSON *value)
{
	(void)sandbox;
	json_print_line(out, value);
}

static void print_state(struct buffer *out, const struct sandbox *sandbox, const cJSON *value)
{
	(void)value;
	text_add_line(out, sandbox->state);
}

static void print_json_or(struct buffer *out, const cJSON *value, const char *fallback)
{
	if (value && !cJSON_IsNull(value))
		json_print_pretty(out, value);
	else
		buffer_add_string(out, fallback);
}

static void print_object(struct buffer *out, const struct sandbox *sandbox, const cJSON *value)
{
	(void)sandbox;
	print_json_or(out, value, "{}");
}

static void print_array(struct buffer *out, const struct sandbox *sandbox, const cJSON *value)
{
	(void)sandbox;
	print_json_or(out, value, "[]");
}

/* Lookup, readdir and read all use this table, so a new file is a row and perhaps a printer. */
static const struct file {
	const char *name;
	const char *field; /* of the row: the printer's @value, and what moves the mtime */
	void (*print)(struct buffer *out, const struct sandbox *sandbox, const cJSON *value);
} files[] = {
	{ "alias", "alias", print_field },
	{ "clientID", "clientID", print_field },
	{ "cpuCount", "cpuCount", print_field },
	{ "diskSizeMB", "diskSizeMB", print_field },
	{ "endAt", "endAt", print_field },
	{ "envdVersion", "envdVersion", print_field },
	{ "memoryMB", "memoryMB", print_field },
	{ "metadata.json", "metadata", print_object },
	{ "sandboxID", "sandboxID", print_field },
	{ "startedAt", "startedAt", print_field },
	{ "state", "state", print_state },
	{ "template", "template", print_field },
	{ "templateID", "templateID", print_field },
	{ "volumeMounts.json", "volumeMounts", print_array },
};

_Static_assert(COUNT_OF(files) <= 1 << MEMBER_BITS, "each file needs a member number");

/* Files up to this size together are printed again when they are read. The kernel then keeps the
 * pages, and we need not hold a large fleet twice. */
#define LARGEST_REPRINTED 4096

struct field_files {
	struct sandbox *sandbox;
	char *text;			       /* NULL if it is reprinted */
	uint32_t offsets[COUNT_OF(files) + 1]; /* the limits on a reply keep them in range */
};

struct field_text {
	uint64_t serial; /* of the node; 0 for none */
	struct buffer text;
};

struct field_text *field_text_new(void)
{
	return xzalloc(sizeof(struct field_text));
}

void field_text_free(struct field_text *last)
{
	buffer_free(&last->text);
	free(last);
}

static struct field_files *fields_of(const struct node *node)
{
	return node->state;
}

int field_files_member(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (strcmp(files[i].name, name) == 0)
			return (int)i;
	return -1;
}

const char *field_files_name(uint64_t member)
{
	return member < COUNT_OF(files) ? files[member].name : NULL;
}

/* A reader wants the files of one sandbox in a row, so the text that was printed last is kept. */
static const char *print_fields(struct tree *tree, const struct node *node)
{
	struct field_files *fields = fields_of(node);
	struct buffer *text = &tree->field_text->text;

	if (tree->field_text->serial == node->serial)
		return text->data;
	cJSON *row = sandbox_parse_row(fields->sandbox);

	buffer_cut(text, 0);
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		files[i].print(text, fields->sandbox, json_get(row, files[i].field));
		buffer_add_string(text, text->size > fields->offsets[i] ? "\n" : "");
		fields->offsets[i + 1] = (uint32_t)text->size;
	}
	cJSON_Delete(row);
	tree->field_text->serial = node->serial;
	return text->data;
}

static void add_fields(struct tree *tree, struct node *node, struct sandbox *sandbox)
{
	node->state = xzalloc(sizeof(struct field_files));
	fields_of(node)->sandbox = sandbox_ref(sandbox);
	print_fields(tree, node);
	if (tree->field_text->text.size > LARGEST_REPRINTED) {
		fields_of(node)->text = buffer_take(&tree->field_text->text);
		tree->field_text->serial = 0;
	}
}

/* The attributes never change, and so only the name needs a short lease. */
static struct entry entry_for(const struct node *node, unsigned member)
{
	const struct file *file = &files[member];
	const struct field_files *fields = fields_of(node);
	struct timespec modified = strcmp(file->field, "endAt") == 0
					   ? fields->sandbox->ends
					   : sandbox_changed(fields->sandbox, file->field);
	struct entry entry = node_entry(node, FILE_MODE, modified, 3600 * SECOND);

	entry.node |= member;
	entry.inode = hash_append(node->inode, file->name, strlen(file->name));
	entry.size = fields->offsets[member + 1] - fields->offsets[member];
	return entry;
}

static int field_files_stat(struct tree *tree, struct node *node, unsigned member,
			    bool about_to_read, struct demand *demand, struct entry *entry)
{
	(void)tree, (void)about_to_read, (void)demand;
	*entry = entry_for(node, member);
	return 0;
}

static int field_files_read(struct tree *tree, const struct node *node, unsigned member,
			    uint64_t offset, size_t wanted, struct demand *demand,
			    struct span *span)
{
	const struct field_files *fields = fields_of(node);
	const char *text = fields->text ? fields->text : print_fields(tree, node);
	size_t size = fields->offsets[member + 1] - fields->offsets[member];
	size_t skipped = (size_t)MIN(offset, size);

	(void)wanted, (void)demand;
	*span = (struct span){ text + fields->offsets[member] + skipped, size - skipped };
	return 0;
}

static bool field_files_is_alive(struct tree *tree, const struct node *node)
{
	return cache_knows(tree->cache, fields_of(node)->sandbox->id);
}

static void field_files_release(struct node *node)
{
	sandbox_unref(fields_of(node)->sandbox);
	free(fields_of(node)->text);
	free(node->state);
}

static const struct node_type field_files_type = {
	.stat = field_files_stat,
	.read = field_files_read,
	.is_alive = field_files_is_alive,
	.release = field_files_release,
};

/* The node's own name is "", so its path is what each member's path begins with. */
struct entry field_files_enter(struct tree *tree, const struct node *directory,
			       struct sandbox *sandbox, unsigned member)
{
	struct nodes *nodes = &tree->nodes;
	struct node *node = nodes_find_child(nodes, directory, "");

	if (node && fields_of(node)->sandbox != sandbox)
		nodes_retire(nodes, node);
	node = nodes_share(nodes, &field_files_type, directory, "");
	if (!node->state)
		add_fields(tree, node, sandbox);
	return entry_for(node, member);
}
