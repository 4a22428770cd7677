#include "sandboxes/tables.h"

#include "base/json.h"
#include "base/json_print.h"
#include "fleet/component.h"
#include "vfs/row.h"

/* The last column, the metadata, is not a cell like these: it is JSON even when it is empty. */
static const char *const columns[] = {
	"sandboxID", "state",	 "template",   "startedAt", "endAt",
	"cpuCount",  "memoryMB", "diskSizeMB", NULL,
};

static void print_tsv(struct buffer *out, const struct listing *listing)
{
	json_print_header(out, columns);
	buffer_add_string(out, "\tmetadata\n");
	for (size_t i = 0; i < listing->count; i++) {
		cJSON *row = sandbox_parse_row(listing->sandboxes[i]);

		/* An older server's row has no state. */
		json_set(row, "state", cJSON_CreateString(listing->sandboxes[i]->state));
		json_print_cells(out, columns, row);
		buffer_add_char(out, '\t');
		json_print_compact(out, sandbox_metadata_in(row));
		buffer_add_char(out, '\n');
		cJSON_Delete(row);
	}
}

static void print_jsonl(struct buffer *out, const struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++) {
		buffer_add_string(out, listing->sandboxes[i]->row);
		buffer_add_char(out, '\n');
	}
}

/* The .data of a table's row points to one of these. */
static const struct format {
	void (*print)(struct buffer *out, const struct listing *listing);
} formats[] = { { print_tsv }, { print_jsonl } };

/* What is kept of a table from one reader to the next. */
struct table {
	struct content *content;
	uint64_t version; /* of the listing that it was made from */
};

static int produce_table(struct op *op, const struct row *row, struct content **content)
{
	const struct format *format = row->data;
	struct table *tables = component_state(op->tree, &tables_component);
	struct table *table = &tables[format - formats];
	struct fleet *fleet = fleet_of(op->tree);
	int answer = fleet_demand(fleet, &op->demand);

	if (!answer && table->version != fleet->store.shown->version) {
		struct buffer text = { 0 };

		format->print(&text, fleet->store.shown);
		content_replace(&table->content, &text);
		table->version = fleet->store.shown->version;
	}
	*content = table->content;
	return answer;
}

static int produce_events(struct op *op, const struct row *row, struct content **content)
{
	(void)row;
	op->demand.strict = true;
	*content = fleet_of(op->tree)->store.events;
	return fleet_demand(fleet_of(op->tree), &op->demand);
}

static const struct row rows[] = {
	{ "events", &generated_type, .flags = ROW_GROWS, .produce = produce_events },
	{ "sandboxes.tsv", &generated_type, &formats[0], .produce = produce_table },
	{ "sandboxes.jsonl", &generated_type, &formats[1], .produce = produce_table },
	{ 0 },
};

static void stop(void *tables)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		content_unref(((struct table *)tables)[i].content);
}

const struct component tables_component = {
	.size = COUNT_OF(formats) * sizeof(struct table),
	.stop = stop,
	.top_rows = rows,
};
