#include "templates/items.h"

#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "records/live.h"
#include "records/logs.h"
#include "sandboxes/readahead.h"
#include "sandboxes/views.h"
#include "templates/catalog.h"
#include "vfs/row.h"

/* The routes allow 10 requests a second, which this many in flight can use up. */
#define MOST_AHEAD 8

/* The depths of the names in /templates/ID/builds/ID/FILE. */
enum {
	TEMPLATE_DEPTH = 1,
	BUILDS_DEPTH,
	BUILD_DEPTH
};

#define OF_A_TEMPLATE .subject = "template", .if_denied = "check that it is your team's"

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

static const struct route tags_route = { .name = "tags", LIST_ROWS, OF_A_TEMPLATE };

static const struct list_type tags_list = {
	.resource = LIST_RESOURCE(&tags_route),
	.prefix = "/templates/",
	.suffix = "/tags",
	.sort_by = "tag",
	.columns = { "tag", "buildID", "createdAt" },
};

static const struct route build_status_route = {
	.name = "build status",
	.redact = redact_nothing,
	.is_right = cJSON_IsObject,
	.expected = "a build",
	.costly = true,
	OF_A_TEMPLATE,
};

/* The reply also has the first lines of the build's log, and the limit keeps it short. */
static const struct list_type build_status_list = {
	.resource = LIST_RESOURCE(&build_status_route),
	.prefix = "/templates/",
	.suffix = "/status?limit=1",
};

static const struct route build_logs_route = {
	.name = "build logs",
	LIST_ROWS,
	.member = "logs",
	.costly = true,
	OF_A_TEMPLATE,
};

static const struct journal_type build_log = {
	.resource = JOURNAL_RESOURCE(&build_logs_route),
	.format = &log_format,
	.prefix = "/templates/",
	.suffix = "/logs",
	.page_size = 100,
};

static bool is_in_builds(const struct node *node)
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

/* Gets a list of the template that @op is in. Whatever the answer, *@list is on loan or NULL. */
static int get_of_template(struct op *op, const struct list_type *type, struct list **list)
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

/* Gets the list behind the templates/ or builds/ that @op is in, as get_of_template() does. */
static int get_items(struct op *op, struct list **list)
{
	if (is_in_builds(op->node))
		return get_of_template(op, &builds_list, list);
	return catalog_get(op, &templates_list, "", list);
}

/* Appends "ID/builds/ID" for the build that @op is in, as add_template_id() does. */
static int add_build_path(struct buffer *key, struct op *op)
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
	answer = get_items(op, &builds);
	return answer != 0 ? answer : add_listed_id(key, builds, name);
}

static bool has_finished(const cJSON *build)
{
	return json_has_string(build, "status", "ready") ||
	       json_has_string(build, "status", "error");
}

/* Finds the item called @name in the templates/ or builds/ that @op is in. Whatever the answer,
 * *@item is what was last seen of it, or NULL. */
static int find_item(struct op *op, const char *name, const cJSON **item)
{
	struct list *list;
	int answer = get_items(op, &list);

	*item = NULL;
	if (!list || answer == ENOENT)
		return answer;
	*item = list_find(list, name);
	/* People watch a build that is running, and look for one that has only just begun. */
	if (answer == 0 && is_in_builds(op->node) && !has_finished(*item))
		answer = list_demand_to_ttl(list, &op->demand);
	if (answer == 0 && !*item)
		return ENOENT;
	return answer;
}

/* The same for the item that @op is in. */
static int find_own_item(struct op *op, const cJSON **item)
{
	unsigned depth = is_in_builds(op->node) ? BUILD_DEPTH : TEMPLATE_DEPTH;
	char name[NAME_MAX + 1];

	return find_item(op, node_name_at(op->node, depth, name), item);
}

static struct timespec created_at(const struct op *op, const cJSON *item)
{
	struct timespec time = op->tree->mounted;

	timestamp_parse(json_get_string(item, "createdAt"), &time);
	return time;
}

static int print_field(struct op *op, const struct row *row, struct printout *out)
{
	const cJSON *item;
	int answer = find_own_item(op, &item);

	if (answer != 0)
		return answer;
	const cJSON *value = json_get(item, row->name);

	out->created = created_at(op, item);
	if (cJSON_IsArray(value))
		json_print_joined(&out->text, value, '\n');
	else
		json_print_line(&out->text, value);
	return 0;
}

static int print_tags(struct op *op, const struct row *row, struct printout *out)
{
	struct list *tags;
	int answer = get_of_template(op, row->data, &tags);

	if (answer == 0)
		list_print_table(&out->text, tags);
	return answer;
}

static int get_build_status(struct op *op, struct list **status)
{
	struct buffer key = { 0 };
	int answer = add_build_path(&key, op);

	if (answer == 0)
		answer = catalog_get(op, &build_status_list, key.data, status);
	buffer_free(&key);
	return answer;
}

static int print_reason(struct op *op, const struct row *row, struct printout *out)
{
	struct list *status;
	const cJSON *build;
	int answer = find_own_item(op, &build);

	if (answer != 0)
		return answer;
	out->created = created_at(op, build);
	/* Only a failed build is asked about. So a reason that was read while the build ran cannot
	 * stay empty once its status says "error". */
	if (!json_has_string(build, "status", "error"))
		return 0;
	answer = get_build_status(op, &status);
	if (answer != 0)
		return answer;

	const cJSON *reason = json_get(status->rows->child, row->name);
	const cJSON *step = json_get(reason, "step");

	if (!json_is_blank(step)) {
		buffer_add_string(&out->text, "step ");
		json_print_line(&out->text, step);
		buffer_add_string(&out->text, ": ");
	}
	json_print_line(&out->text, json_get(reason, "message"));
	return 0;
}

static int produce_logs(struct op *op, const struct row *row, struct content **content)
{
	struct buffer key = { 0 };
	int answer = add_build_path(&key, op);

	if (answer == 0)
		answer = records_produce(op, row, key.data, content);
	buffer_free(&key);
	return answer;
}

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
	int answer = get_items(op, &templates);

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
	int answer = find_own_item(op, &item);

	if (answer == PENDING || !item)
		return answer;
	return op_describe_directory(op, created_at(op, item));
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
	const struct node_type *type = is_in_builds(op->node) ? &build_type : &template_type;
	const cJSON *item;
	int answer = find_item(op, op->name, &item);

	if (item)
		return op_enter_directory(op, type, created_at(op, item), answer);
	if (answer == ENOENT && type == &template_type)
		return lookup_alias(op);
	return answer;
}

/* Reading ahead follows the last directory that was listed at the top of an index. A glob over
 * builds should still read ahead over templates, so the builds are put one level down. */
static int items_list(struct op *op)
{
	const char *directory = is_in_builds(op->node) ? "builds" : "";
	struct buffer paths = { 0 };
	struct list *list;
	int answer = get_items(op, &list);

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

/* clang-format off */
#define FILE_ROW(file) .name = (file), .type = &generated_type
#define FIELD(field) { FILE_ROW(field), .print = print_field }

static const struct row top_rows[] = {
	{ .name = "templates", .type = &items_type },
	{ 0 },
};

static const struct row template_rows[] = {
	FIELD("buildCount"), FIELD("buildID"), FIELD("buildStatus"), FIELD("cpuCount"),
	FIELD("createdAt"), FIELD("diskSizeMB"), FIELD("envdVersion"), FIELD("lastSpawnedAt"),
	FIELD("memoryMB"), FIELD("names"), FIELD("public"), FIELD("spawnCount"),
	FIELD("templateID"), FIELD("updatedAt"),
	{ FILE_ROW("tags.tsv"), .data = &tags_list, .flags = ROW_LIVE, .print = print_tags },
	{ .name = "builds", .type = &items_type, .flags = ROW_LIVE },
	{ 0 },
};

/* A build prints each step with its arguments, so its log and its reason can hold secrets. */
static const struct row build_rows[] = {
	FIELD("buildID"), FIELD("cpuCount"), FIELD("createdAt"), FIELD("diskSizeMB"),
	FIELD("envdVersion"), FIELD("finishedAt"), FIELD("memoryMB"), FIELD("status"),
	{ FILE_ROW("logs"), .data = &build_log, .flags = ROW_LIVE | ROW_PRIVATE | ROW_GROWS,
	  .produce = produce_logs },
	{ FILE_ROW("reason"), .flags = ROW_LIVE | ROW_PRIVATE, .print = print_reason },
	{ 0 },
};
/* clang-format on */

void items_add_rows(struct tree *tree)
{
	rows_add(tree, &root_type, top_rows);
	rows_add(tree, &template_type, template_rows);
	rows_add(tree, &build_type, build_rows);
}
