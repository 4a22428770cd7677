#include "templates/item_search.h"

#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "sandboxes/readahead.h"
#include "templates/catalog.h"

/* The routes allow 10 requests a second, which this many in flight can use up. */
#define MOST_AHEAD 8

/* The depths of the names in /templates/ID/builds/ID/FILE. */
enum {
	TEMPLATE_DEPTH = 1,
	BUILDS_DEPTH,
	BUILD_DEPTH
};

static const struct route builds_route = {
	.name = "template",
	LIST_ROWS,
	.member = "builds",
	OF_A_TEMPLATE,
};

static const struct list_type builds_list = {
	.resource = LIST_RESOURCE(&builds_route),
	.prefix = "/templates/",
	.sort_by = "buildID",
	.is_directory = true,
};

bool item_is_in_builds(const struct node *node)
{
	char name[NAME_MAX + 1];

	return strcmp(node_name_at(node, BUILDS_DEPTH, name), "builds") == 0;
}

/* An ID may be any text. Its name is the same text, unless something had to be escaped. */
static bool is_escaped(const char *name)
{
	return strchr(name, '%') != NULL;
}

/* Appends the ID of the item of @list that is called @name, as one segment of a URL. */
static int add_listed_id(struct buffer *key, const struct list *list, const char *name)
{
	const cJSON *item = list_find(list, name);

	if (!item)
		return ENOENT;
	const char *id = item->string;

	/* In a URL these three would lead to another route, however they were escaped. */
	if (strcmp(id, "") == 0 || strcmp(id, ".") == 0 || strcmp(id, "..") == 0)
		return EOPNOTSUPP;
	text_add_url_encoded(key, id);
	return 0;
}

/* Appends the ID of the template that @op is in, as one segment of a URL. It answers the demand of
 * @op, as an escaped name may have been cut, so that only the list knows its ID. */
static int add_template_id(struct buffer *key, struct op *op)
{
	char name[NAME_MAX + 1];
	struct list *templates;

	node_name_at(op->node, TEMPLATE_DEPTH, name);
	if (!is_escaped(name)) {
		text_add_url_encoded(key, name);
		return 0;
	}
	int answer = catalog_get(op, &templates_list, "", &templates);

	return answer != 0 ? answer : add_listed_id(key, templates, name);
}

/* @context is the list that is being read, and @name is that of another template. */
static void prefetch_for_template(void *context, const char *name, nanos now)
{
	struct buffer key = { 0 };

	if (is_escaped(name))
		return;
	text_add_url_encoded(&key, name);
	list_prefetch_like(context, key.data, now);
	buffer_free(&key);
}

/* A glob over the templates reads the same kind of @list in each of them. */
static void read_ahead(const struct op *op, struct list *list)
{
	char name[NAME_MAX + 1];
	const struct pattern pattern = {
		.key = (uintptr_t)list->resource.type,
		.lifetime = list_lifetime(list),
		.longest_step = 2, /* readers in parallel, as with xargs -P, arrive out of step */
		.growth = 4,
		.most = MOST_AHEAD,
		.prefetch = prefetch_for_template,
		.context = list,
	};

	readahead_note_read(op, &pattern, node_name_at(op->node, TEMPLATE_DEPTH, name));
}

int item_get_of_template(struct op *op, const struct list_type *type, struct list **list)
{
	struct buffer key = { 0 };
	int answer = add_template_id(&key, op);

	*list = NULL;
	if (answer == 0) {
		answer = catalog_get(op, type, key.data, list);
		read_ahead(op, *list);
	}
	buffer_free(&key);
	return answer;
}

int item_get_list(struct op *op, struct list **list)
{
	if (item_is_in_builds(op->node))
		return item_get_of_template(op, &builds_list, list);
	return catalog_get(op, &templates_list, "", list);
}

int item_add_build_path(struct buffer *key, struct op *op)
{
	char name[NAME_MAX + 1];
	struct list *builds;
	int answer = add_template_id(key, op);

	if (answer != 0)
		return answer;
	buffer_add_string(key, "/builds/");
	node_name_at(op->node, BUILD_DEPTH, name);
	if (!is_escaped(name)) {
		text_add_url_encoded(key, name);
		return 0;
	}
	answer = item_get_list(op, &builds);
	return answer != 0 ? answer : add_listed_id(key, builds, name);
}

static bool has_finished(const cJSON *build)
{
	return json_has_string(build, "status", "ready") ||
	       json_has_string(build, "status", "error");
}

int item_find(struct op *op, const char *name, const cJSON **item)
{
	struct list *list;
	int answer = item_get_list(op, &list);

	*item = NULL;
	if (!list || answer == ENOENT)
		return answer;
	*item = list_find(list, name);
	/* People watch a build that is running, and look for one that has only just begun. */
	if (answer == 0 && item_is_in_builds(op->node) && !has_finished(*item))
		answer = list_demand_to_ttl(list, &op->demand);
	if (answer == 0 && !*item)
		return ENOENT;
	return answer;
}

int item_find_own(struct op *op, const cJSON **item)
{
	unsigned depth = item_is_in_builds(op->node) ? BUILD_DEPTH : TEMPLATE_DEPTH;
	char name[NAME_MAX + 1];

	return item_find(op, node_name_at(op->node, depth, name), item);
}

struct timespec item_created_at(const struct op *op, const cJSON *item)
{
	struct timespec time = op->tree->mounted;

	timestamp_parse(json_get_string(item, "createdAt"), &time);
	return time;
}
