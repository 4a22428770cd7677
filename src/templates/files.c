#include "templates/files.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "api/reply.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "records/files.h"
#include "records/logs.h"
#include "sandboxes/readahead.h"
#include "sandboxes/views.h"
#include "templates/list.h"
#include "vfs/row.h"

#define POOL_LIMIT ((size_t)64 << 20)
/* The routes allow 10 requests a second, which this many in flight can use up. */
#define MOST_AHEAD 8

/* The depths of the names in /templates/ID/builds/ID/FILE. */
enum {
	TEMPLATE_DEPTH = 1,
	BUILDS_DEPTH,
	BUILD_DEPTH
};

/* Only the fields that are named in this file are shown, so no route needs a redaction. */
#define ROWS(name) name, redact_nothing, cJSON_IsArray, .expected = "an array of rows"
#define OF_A_TEMPLATE .subject = "template", .if_denied = "check that it is your team's"

/* clang-format off */
static const struct list_type templates = {
	LIST_RESOURCE(ROWS("templates")), "/v2/templates", .older_path = "/templates",
	.sort_by = "templateID", .sorts_by_id = true, .optional = true,
	.columns = { "templateID", "names", "buildStatus", "spawnCount", "lastSpawnedAt",
		     "createdAt", "cpuCount", "memoryMB", "diskSizeMB" },
};
static const struct list_type builds = {
	LIST_RESOURCE(ROWS("template"), .member = "builds", OF_A_TEMPLATE), "/templates/",
	.sort_by = "buildID", .sorts_by_id = true,
};
static const struct list_type tags = {
	LIST_RESOURCE(ROWS("tags"), OF_A_TEMPLATE), "/templates/", "/tags",
	.sort_by = "tag", .columns = { "tag", "buildID", "createdAt" },
};
/* The reply also has the first lines of the build's log, and the limit keeps it short. */
static const struct list_type build_status = {
	LIST_RESOURCE("build status", redact_nothing, cJSON_IsObject, "a build", .costly = true,
		      OF_A_TEMPLATE), "/templates/", .suffix = "/status?limit=1",
};
static const struct route build_logs_route = {
	ROWS("build logs"), .member = "logs", .costly = true, OF_A_TEMPLATE,
};
static const struct journal_type build_log = {
	JOURNAL_RESOURCE(&build_logs_route), &log_format, "/templates/", "/logs", 100,
};
static const struct list_type snapshots = {
	LIST_RESOURCE(ROWS("snapshots")), "/snapshots",
	.sort_by = "snapshotID", .optional = true, .columns = { "snapshotID", "names" },
};
static const struct list_type volumes = {
	LIST_RESOURCE(ROWS("volumes")), "/volumes",
	.sort_by = "name", .optional = true, .columns = { "name", "volumeID" },
};
/* With no range, the service gives the last 7 days. */
static const struct list_type metrics = {
	LIST_RESOURCE(ROWS("team metrics"), .if_denied = "check that team_id is the key's team"),
	"/teams/", "/metrics", .columns = { "timestamp", "concurrentSandboxes", "sandboxStartRate" },
};
/* No route tells a key its team's ID, but each event has it. */
static const struct list_type newest_event = {
	LIST_RESOURCE(ROWS("events"), .says_absent = "events are not available"),
	"/events/sandboxes?limit=1", .sort_by = "sandboxTeamId", .optional = true,
	.if_empty = "metrics.tsv needs the team's ID, and there is no recent event to take it "
		    "from; mount with team_id, which the E2B dashboard shows",
};
/* clang-format on */

static struct pool *pool_of(const struct op *op)
{
	return component_state(op->tree, &templates_component);
}

/* Answers the demand of @op. Whatever the answer, *@list is on loan. */
static int get(struct op *op, const struct list_type *type, const char *key, struct list **list)
{
	struct resource *resource;
	int answer = resource_get(pool_of(op), &type->resource, key, &op->demand, &resource);

	*list = (struct list *)resource;
	return answer;
}

/* The same for a list of the template that @op is in. It reads ahead of a glob over templates. */
static int get_of_template(struct op *op, const struct list_type *type, struct list **list)
{
	char id[NAME_MAX + 1];
	int answer = get(op, type, node_name_at(op->node, TEMPLATE_DEPTH, id), list);

	readahead_note_resource(op, &(*list)->resource, MOST_AHEAD);
	return answer;
}

static bool is_in_builds(const struct node *node)
{
	char name[NAME_MAX + 1];

	return strcmp(node_name_at(node, BUILDS_DEPTH, name), "builds") == 0;
}

/* Gets the list behind the templates/ or builds/ that @op is in. */
static int get_siblings(struct op *op, struct list **list)
{
	return is_in_builds(op->node) ? get_of_template(op, &builds, list)
				      : get(op, &templates, "", list);
}

/* An item is a template or a build. This finds the one with @id, or with NULL the one that @op is
 * in. Whatever the answer, *@item is what was last seen of it, or NULL. */
static int find_item(struct op *op, const char *id, const cJSON **item)
{
	struct policy to_ttl = { op->tree->config->ttl, .max_stale = op->tree->config->max_stale };
	unsigned depth = is_in_builds(op->node) ? BUILD_DEPTH : TEMPLATE_DEPTH;
	char name[NAME_MAX + 1];
	struct list *list;
	int answer = get_siblings(op, &list);
	const cJSON *found = list_find(list, id ? id : node_name_at(op->node, depth, name));

	/* People watch a build that is running, and look for one that has only just begun. */
	if (!answer && depth == BUILD_DEPTH && !json_has_string(found, "status", "ready") &&
	    !json_has_string(found, "status", "error"))
		answer = resource_demand(&list->resource, &to_ttl, &op->demand);
	*item = answer == ENOENT ? NULL : found;
	return answer || found ? answer : ENOENT;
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
	int answer = find_item(op, NULL, &item);

	if (answer)
		return answer;
	const cJSON *value = json_get(item, row->name);

	out->created = created_at(op, item);
	if (cJSON_IsArray(value))
		json_print_joined(&out->text, value, '\n');
	else
		json_print_line(&out->text, value);
	return 0;
}

/* Lends "ID/builds/ID", for a file of a build. */
static const char *build_key(const struct node *file, char key[static PATH_MAX])
{
	const char *start = strchr(file->path + 1, '/') + 1;

	*(char *)mempcpy(key, start, (size_t)(node_name(file) - 1 - start)) = '\0';
	return key;
}

/* Only a failed build is asked about. So a reason that was read while the build ran cannot stay
 * empty once its status says "error". */
static int print_reason(struct op *op, const struct row *row, struct printout *out)
{
	struct list *status = NULL;
	char key[PATH_MAX];
	const cJSON *build;
	int answer = find_item(op, NULL, &build);

	if (!answer && json_has_string(build, "status", "error"))
		answer = get(op, &build_status, build_key(op->node, key), &status);
	if (answer)
		return answer;
	const cJSON *reason = status ? json_get(status->rows->child, row->name) : NULL;

	if (!json_is_blank(json_get(reason, "step"))) {
		buffer_add_string(&out->text, "step ");
		json_print_line(&out->text, json_get(reason, "step"));
		buffer_add_string(&out->text, ": ");
	}
	json_print_line(&out->text, json_get(reason, "message"));
	out->created = created_at(op, build);
	return 0;
}

static int produce_logs(struct op *op, const struct row *row, struct content **content)
{
	char key[PATH_MAX];

	return records_produce(op, row, build_key(op->node, key), content);
}

static int get_metrics(struct op *op, struct list **list)
{
	const char *team = config_team_id(op->tree->config);
	int answer = team ? 0 : get(op, &newest_event, "", list);
	struct buffer key = { 0 };

	if (answer)
		return answer;
	text_add_url_encoded(&key, team ? team : (*list)->rows->child->string);
	/* The service compares a UUID as text in lower case. Its other IDs keep their case. */
	if (text_consists_of(key.data, "-0123456789abcdefABCDEF"))
		for (char *at = key.data; *at; at++)
			*at = (char)tolower(*at);
	answer = get(op, &metrics, key.data, list);
	buffer_free(&key);
	return answer;
}

static int print_table(struct op *op, const struct row *row, struct printout *out)
{
	const struct list_type *type = row->data;
	struct list *list;
	int answer = type == &metrics ? get_metrics(op, &list)
		     : type == &tags  ? get_of_template(op, type, &list)
				      : get(op, type, "", &list);

	if (answer)
		return answer;
	json_print_header(&out->text, type->columns);
	for (const cJSON *item = list->rows->child; item; item = item->next) {
		buffer_add_char(&out->text, '\n');
		json_print_cells(&out->text, type->columns, item);
	}
	return 0;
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
static const char *resolve_alias(const struct list *list, const char *alias)
{
	const cJSON *template, *name;
	const char *bare = NULL;

	cJSON_ArrayForEach (template, list->rows) {
		cJSON_ArrayForEach (name, json_get(template, "names")) {
			const char *text = cJSON_IsString(name) ? name->valuestring : "";

			if (strchr(text, '/') && strcmp(strchr(text, '/') + 1, alias) == 0)
				return template->string;
			bare = strcmp(text, alias) == 0 ? template->string : bare;
		}
	}
	return bare;
}

/* An alias can move to another template, but a node must not change. So a link's node is named
 * after its target, under the path "/templates//ID", which no other file can have. */
static int lookup_alias(struct op *op)
{
	const char *id =
		resolve_alias(resource_use(pool_of(op), &templates.resource, ""), op->name);
	char name[1 + NAME_MAX + 1];

	if (!id)
		return ENOENT;
	stpcpy(stpcpy(name, "/"), id);
	op->node = node_share(op->tree, &alias_type, op->node, name);
	return alias_stat(op);
}

/* An item's directory still answers in an outage, or a shell would lose its working directory. */
static int item_stat(struct op *op)
{
	const cJSON *item;
	int answer = find_item(op, NULL, &item);

	return answer == PENDING || !item ? answer
					  : op_describe_directory(op, created_at(op, item));
}

/* The two types differ only in their rows. Listing one fails, like its stat(), once the template or
 * the build is gone. */
static const struct node_type template_type = {
	.stat = item_stat, rows_lookup, item_stat, rows_next
};
static const struct node_type build_type = { .stat = item_stat, rows_lookup, item_stat, rows_next };

/* An item that we know is found at once, and its stat() waits. */
static int list_directory_lookup(struct op *op)
{
	bool is_build = is_in_builds(op->node);
	const cJSON *item;
	int answer = find_item(op, op->name, &item);

	if (!item)
		return answer == ENOENT && !is_build ? lookup_alias(op) : answer;
	return op_enter_directory(op, is_build ? &build_type : &template_type, created_at(op, item),
				  answer);
}

/* Read-ahead follows the last directory that was listed at the top of an index. A glob over builds
 * should still read ahead over templates, so the paths of builds get a prefix. */
static int list_directory_list(struct op *op)
{
	const char *within = is_in_builds(op->node) ? "builds" : "";
	struct buffer paths = { 0 };
	struct list *list;
	int answer = get_siblings(op, &list);

	if (answer)
		return answer;
	for (const cJSON *item = list->rows->child; item; item = item->next)
		buffer_format(&paths, "%s%s%s%c", within, *within ? "/" : "", item->string, '\0');
	struct index *index = index_of_paths(&paths);

	views_list(op, index, within, S_IFDIR);
	index_unref(index);
	return 0;
}

static const struct node_type list_directory_type = {
	.format = S_IFDIR,
	.stat = constant_directory_stat,
	.lookup = list_directory_lookup,
	.list = list_directory_list,
	.next = views_next,
	.unlist = views_unlist,
};

/* clang-format off */
#define FIELD(name) { name, &generated_type, .print = print_field }

static const struct row team_rows[] = {
	{ "templates", .type = &list_directory_type },
	{ "templates.tsv", &generated_type, &templates, .print = print_table },
	{ "snapshots.tsv", &generated_type, &snapshots, .print = print_table },
	{ "volumes.tsv", &generated_type, &volumes, .print = print_table },
	{ "metrics.tsv", &generated_type, &metrics, ROW_LIVE, .print = print_table },
	{ 0 },
};

static const struct row template_rows[] = {
	FIELD("buildCount"), FIELD("buildID"), FIELD("buildStatus"), FIELD("cpuCount"),
	FIELD("createdAt"), FIELD("diskSizeMB"), FIELD("envdVersion"), FIELD("lastSpawnedAt"),
	FIELD("memoryMB"), FIELD("names"), FIELD("public"), FIELD("spawnCount"),
	FIELD("templateID"), FIELD("updatedAt"),
	{ "tags.tsv", &generated_type, &tags, ROW_LIVE, .print = print_table },
	{ "builds", &list_directory_type, .flags = ROW_LIVE },
	{ 0 },
};

/* A build prints each step with its arguments, so its log and its reason can hold secrets. */
static const struct row build_rows[] = {
	FIELD("buildID"), FIELD("cpuCount"), FIELD("createdAt"), FIELD("diskSizeMB"),
	FIELD("envdVersion"), FIELD("finishedAt"), FIELD("memoryMB"), FIELD("status"),
	{ "logs", &generated_type, &build_log, ROW_LIVE | ROW_PRIVATE | ROW_GROWS,
	  .produce = produce_logs },
	{ "reason", &generated_type, .flags = ROW_LIVE | ROW_PRIVATE, .print = print_reason },
	{ 0 },
};
/* clang-format on */

static void start(void *pool, struct tree *tree)
{
	pool_init(pool, &tree->cache, POOL_LIMIT, NULL);
	/* All of this describes the whole team, which a filter is there to hide. */
	if (!filter_may_hide_rows(&tree->config->filter))
		rows_add(tree, &root_type, team_rows);
	rows_add(tree, &template_type, template_rows);
	rows_add(tree, &build_type, build_rows);
}

static void stop(void *pool)
{
	pool_destroy(pool);
}

const struct component templates_component = { sizeof(struct pool), start, .stop = stop };
