#include "templates/items.h"

#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "sandboxes/views.h"
#include "templates/catalog.h"
#include "templates/item_files.h"
#include "templates/item_search.h"

static int alias_stat(struct op *op)
{
	op->entry = node_entry(op->node, LINK_MODE, op->tree->mounted, op->demand.lease);
	op->entry.size = strlen(node_name(op->node));
	return 0;
}

static int alias_read(struct op *op)
{
	op->bytes.data = node_name(op->node);
	return 0;
}

static const struct node_type alias_type = { .stat = alias_stat, .read_link = alias_read };

/* Lends the ID of the template that has @alias, or gives NULL. As at the service, "team/web" comes
 * before a bare "web". */
static const char *resolve_alias(const struct list *templates, const char *alias)
{
	const char *id_by_bare_name = NULL;
	const cJSON *template, *name;

	cJSON_ArrayForEach (template, templates->rows) {
		cJSON_ArrayForEach (name, json_get(template, "names")) {
			if (!cJSON_IsString(name))
				continue;
			const char *slash = strchr(name->valuestring, '/');

			if (slash && strcmp(slash + 1, alias) == 0)
				return template->string;
			if (strcmp(name->valuestring, alias) == 0)
				id_by_bare_name = template->string;
		}
	}
	return id_by_bare_name;
}

/* An alias can move to another template, but a node must not change. So a link's node is named
 * after its target, under the path "/templates//ID", which no other file can have. */
static int lookup_alias(struct op *op)
{
	struct buffer name = { 0 };
	struct list *templates;
	int answer = item_get_list(op, &templates);

	if (answer != 0)
		return answer;
	const char *id = resolve_alias(templates, op->name);

	if (!id)
		return ENOENT;
	buffer_add_char(&name, '/');
	text_add_name(&name, id);
	op->node = node_share(op->tree, &alias_type, op->node, name.data);
	buffer_free(&name);
	return alias_stat(op);
}

/* An item's directory still answers in an outage, or a shell would lose its working directory. */
static int item_stat(struct op *op)
{
	const cJSON *item;
	int answer = item_find_own(op, &item);

	if (answer == PENDING || !item)
		return answer;
	return op_describe_directory(op, item_created_at(op, item));
}

/* The two types differ only in their rows. Listing one fails, like its stat(), once the template or
 * the build is gone. */
static const struct node_type template_type = {
	.stat = item_stat,
	.lookup = rows_lookup,
	.list = item_stat,
	.next = rows_next,
};

static const struct node_type build_type = {
	.stat = item_stat,
	.lookup = rows_lookup,
	.list = item_stat,
	.next = rows_next,
};

/* An item that we know is found at once, and its stat() does the waiting. */
static int items_lookup(struct op *op)
{
	const struct node_type *type = item_is_in_builds(op->node) ? &build_type : &template_type;
	const cJSON *item;
	int answer = item_find(op, op->name, &item);

	if (item)
		return op_enter_directory(op, type, item_created_at(op, item), answer);
	if (answer == ENOENT && type == &template_type)
		return lookup_alias(op);
	return answer;
}

/* Reading ahead follows the last directory that was listed at the top of an index. A glob over
 * builds should still read ahead over templates, so the builds are put one level down. */
static int items_list(struct op *op)
{
	const char *directory = item_is_in_builds(op->node) ? "builds" : "";
	struct buffer paths = { 0 };
	struct list *list;
	int answer = item_get_list(op, &list);

	if (answer != 0)
		return answer;
	for (const struct string_map_entry *item = list->by_name.first; item; item = item->next) {
		if (*directory)
			buffer_format(&paths, "%s/", directory);
		buffer_add(&paths, item->key, strlen(item->key) + 1);
	}
	struct index *index = index_of_paths(&paths);

	views_list(op, index, directory, S_IFDIR);
	index_unref(index);
	return 0;
}

static const struct node_type items_type = {
	.format = S_IFDIR,
	.stat = constant_directory_stat,
	.lookup = items_lookup,
	.list = items_list,
	.next = views_next,
	.unlist = views_unlist,
};

static const struct row top_rows[] = {
	{ .name = "templates", .type = &items_type },
	{ 0 },
};

static const struct row builds_rows[] = {
	{ .name = "builds", .type = &items_type, .flags = ROW_LIVE },
	{ 0 },
};

static void start(void *state, struct tree *tree)
{
	(void)state;
	if (!catalog_is_shown(tree))
		return;
	rows_add(tree, &root_type, top_rows);
	rows_add(tree, &template_type, template_file_rows);
	rows_add(tree, &template_type, builds_rows);
	rows_add(tree, &build_type, build_file_rows);
}

const struct component items_component = { .start = start };
