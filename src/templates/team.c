#include "templates/team.h"

#include "base/text.h"
#include "templates/catalog.h"
#include "vfs/row.h"

#define UUID_ALPHABET "-0123456789abcdefABCDEF"

static const struct route snapshots_route = { .name = "snapshots", LIST_ROWS };

static const struct list_type snapshots_list = {
	.resource = LIST_RESOURCE(&snapshots_route),
	.prefix = "/snapshots",
	.sort_by = "snapshotID",
	.is_optional = true,
	.columns = { "snapshotID", "names" },
};

static const struct route volumes_route = { .name = "volumes", LIST_ROWS };

static const struct list_type volumes_list = {
	.resource = LIST_RESOURCE(&volumes_route),
	.prefix = "/volumes",
	.sort_by = "name",
	.is_optional = true,
	.columns = { "name", "volumeID" },
};

static const struct route metrics_route = {
	.name = "team metrics",
	LIST_ROWS,
	.if_denied = "check that team_id is the key's team",
};

/* The request names no range, so the service gives the last 7 days. */
static const struct list_type metrics_list = {
	.resource = LIST_RESOURCE(&metrics_route),
	.prefix = "/teams/",
	.suffix = "/metrics",
	.columns = { "timestamp", "concurrentSandboxes", "sandboxStartRate" },
};

static const struct route events_route = {
	.name = "events",
	LIST_ROWS,
	.says_absent = "events are not available",
};

/* No route tells a key its team's ID, but each event has it. */
static const struct list_type newest_event_list = {
	.resource = LIST_RESOURCE(&events_route),
	.prefix = "/events/sandboxes?limit=1",
	.sort_by = "sandboxTeamId",
	.is_optional = true,
	.if_empty = "metrics.tsv needs the team's ID, and there is no recent event to take it "
		    "from; mount with team_id, which the E2B dashboard shows",
};

static int print_table(struct op *op, const struct row *row, struct printout *out)
{
	struct list *list;
	int answer = catalog_get(op, row->data, "", &list);

	if (answer == 0)
		list_print_table(&out->text, list);
	return answer;
}

/* Answers the demand of @op. With 0, *@id is on loan. */
static int find_team_id(struct op *op, const char **id)
{
	*id = config_team_id(op->tree->config);
	if (*id)
		return 0;

	struct list *events;
	int answer = catalog_get(op, &newest_event_list, "", &events);

	if (answer == 0)
		*id = events->rows->child->string;
	return answer;
}

static int print_metrics(struct op *op, const struct row *row, struct printout *out)
{
	struct buffer key = { 0 };
	struct list *metrics;
	const char *team_id;
	int answer = find_team_id(op, &team_id);

	if (answer != 0)
		return answer;
	text_add_url_encoded(&key, team_id);
	/* The service compares a UUID as text in lower case. Its other IDs keep their case. */
	if (text_consists_of(key.data, UUID_ALPHABET))
		text_lower_ascii(key.data);
	answer = catalog_get(op, row->data, key.data, &metrics);
	buffer_free(&key);
	if (answer == 0)
		list_print_table(&out->text, metrics);
	return answer;
}

/* clang-format off */
#define TABLE(file, list) .name = (file), .type = &generated_type, .data = &(list)
/* clang-format on */

static const struct row team_rows[] = {
	{ TABLE("templates.tsv", templates_list), .print = print_table },
	{ TABLE("snapshots.tsv", snapshots_list), .print = print_table },
	{ TABLE("volumes.tsv", volumes_list), .print = print_table },
	{ TABLE("metrics.tsv", metrics_list), .flags = ROW_LIVE, .print = print_metrics },
	{ 0 },
};

static void start(void *state, struct tree *tree)
{
	(void)state;
	if (catalog_is_shown(tree))
		rows_add(tree, &root_type, team_rows);
}

const struct component team_component = { .start = start };
