#include "templates/item_files.h"

#include "base/json.h"
#include "base/json_print.h"
#include "records/live.h"
#include "records/logs.h"
#include "templates/catalog.h"
#include "templates/item_search.h"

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

static int print_field(struct op *op, const struct row *row, struct printout *out)
{
	const cJSON *item;
	int answer = item_find_own(op, &item);

	if (answer != 0)
		return answer;
	const cJSON *value = json_get(item, row->name);

	out->created = item_created_at(op, item);
	if (cJSON_IsArray(value))
		json_print_joined(&out->text, value, '\n');
	else
		json_print_line(&out->text, value);
	return 0;
}

static int print_tags(struct op *op, const struct row *row, struct printout *out)
{
	struct list *tags;
	int answer = item_get_of_template(op, row->data, &tags);

	if (answer == 0)
		list_print_table(&out->text, tags);
	return answer;
}

static int get_build_status(struct op *op, struct list **status)
{
	struct buffer key = { 0 };
	int answer = item_add_build_path(&key, op);

	if (answer == 0)
		answer = catalog_get(op, &build_status_list, key.data, status);
	buffer_free(&key);
	return answer;
}

static int print_reason(struct op *op, const struct row *row, struct printout *out)
{
	struct list *status;
	const cJSON *build;
	int answer = item_find_own(op, &build);

	if (answer != 0)
		return answer;
	out->created = item_created_at(op, build);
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
	int answer = item_add_build_path(&key, op);

	if (answer == 0)
		answer = records_produce(op, row, key.data, content);
	buffer_free(&key);
	return answer;
}

/* clang-format off */
#define FILE_ROW(file) .name = (file), .type = &generated_type
#define FIELD(field) { FILE_ROW(field), .print = print_field }

const struct row template_file_rows[] = {
	FIELD("buildCount"), FIELD("buildID"), FIELD("buildStatus"), FIELD("cpuCount"),
	FIELD("createdAt"), FIELD("diskSizeMB"), FIELD("envdVersion"), FIELD("lastSpawnedAt"),
	FIELD("memoryMB"), FIELD("names"), FIELD("public"), FIELD("spawnCount"),
	FIELD("templateID"), FIELD("updatedAt"),
	{ FILE_ROW("tags.tsv"), .data = &tags_list, .flags = ROW_LIVE, .print = print_tags },
	{ 0 },
};

/* A build prints each step with its arguments, so its log and its reason can hold secrets. */
const struct row build_file_rows[] = {
	FIELD("buildID"), FIELD("cpuCount"), FIELD("createdAt"), FIELD("diskSizeMB"),
	FIELD("envdVersion"), FIELD("finishedAt"), FIELD("memoryMB"), FIELD("status"),
	{ FILE_ROW("logs"), .data = &build_log, .flags = ROW_LIVE | ROW_PRIVATE | ROW_GROWS,
	  .produce = produce_logs },
	{ FILE_ROW("reason"), .flags = ROW_LIVE | ROW_PRIVATE, .print = print_reason },
	{ 0 },
};
/* clang-format on */
