#include "sandboxes/tables.h"

#include "base/json.h"
#include "base/json_print.h"
#include "fleet/component.h"
#include "vfs/row.h"

/* A table is printed once for each version of the listing, and kept for the next reader. */
struct table {
	struct content *content;
	uint64_t version;
};

struct tables {
	struct table tsv, jsonl;
};

typedef void print_listing(struct buffer *out, const struct listing *listing);

/* The last column, the metadata, is not among these, as it is JSON even when it is empty. */
static const char *const columns[] = {
	"sandboxID", "state",	 "template",   "startedAt", "endAt",
	"cpuCount",  "memoryMB", "diskSizeMB", NULL,
};

static void print_tsv_line(struct buffer *out, const struct sandbox *sandbox)
{
	cJSON *row = sandbox_parse_row(sandbox);

	/* Some servers send rows without a state. */
	json_set(row, "state", cJSON_CreateString(sandbox->state));
	json_print_cells(out, columns, row);
	buffer_add_char(out, '\t');
	json_print_compact(out, sandbox_metadata_in(row));
	buffer_add_char(out, '\n');
	cJSON_Delete(row);
}

static void print_tsv(struct buffer *out, const struct listing *listing)
{
	json_print_header(out, columns);
	buffer_add_string(out, "\tmetadata\n");
	for (size_t i = 0; i < listing->count; i++)
		print_tsv_line(out, listing->sandboxes[i]);
}

static void print_jsonl(struct buffer *out, const struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++) {
		buffer_add_string(out, listing->sandboxes[i]->row);
		buffer_add_char(out, '\n');
	}
}

static int produce_table(struct op *op, struct table *table, print_listing *print,
			 struct content **content)
{
	struct fleet *fleet = fleet_of(op->tree);
	int answer = fleet_demand(fleet, &op->demand);

	if (answer)
		return answer;

	const struct listing *listing = fleet->store.shown;

	if (table->version != listing->version) {
		struct buffer text = { 0 };

		print(&text, listing);
		content_replace(&table->content, &text);
		table->version = listing->version;
	}
	*content = table->content;
	return 0;
}

static struct tables *tables_of(const struct op *op)
{
	return component_state(op->tree, &tables_component);
}

static int produce_tsv(struct op *op, const struct row *row, struct content **content)
{
	(void)row;
	return produce_table(op, &tables_of(op)->tsv, print_tsv, content);
}

static int produce_jsonl(struct op *op, const struct row *row, struct content **content)
{
	(void)row;
	return produce_table(op, &tables_of(op)->jsonl, print_jsonl, content);
}

/* The store writes the events as it takes in a refresh, so reading them asks for one. */
static int produce_events(struct op *op, const struct row *row, struct content **content)
{
	struct fleet *fleet = fleet_of(op->tree);

	(void)row;
	op->demand.strict = true;
	*content = fleet->store.events;
	return fleet_demand(fleet, &op->demand);
}

static const struct row rows[] = {
	{ .name = "events",
	  .type = &generated_type,
	  .flags = ROW_GROWS,
	  .produce = produce_events },
	{ .name = "sandboxes.tsv", .type = &generated_type, .produce = produce_tsv },
	{ .name = "sandboxes.jsonl", .type = &generated_type, .produce = produce_jsonl },
	{ 0 },
};

static void stop(void *state)
{
	struct tables *tables = state;

	content_unref(tables->tsv.content);
	content_unref(tables->jsonl.content);
}

const struct component tables_component = {
	.size = sizeof(struct tables),
	.stop = stop,
	.top_rows = rows,
};
