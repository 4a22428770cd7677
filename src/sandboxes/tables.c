#include "sandboxes/tables.h"

#include "base/json_print.h"
#include "base/text.h"
#include "fleet/component.h"
#include "vfs/row.h"

/* The columns between the state and the metadata, both of which a sandbox holds as text. */
static const char *const columns[] = {
	"template", "startedAt", "endAt", "cpuCount", "memoryMB", "diskSizeMB", NULL,
};

static void print_tsv_header(struct buffer *out)
{
	buffer_add_string(out, "sandboxID\tstate\t");
	json_print_header(out, columns);
	buffer_add_string(out, "\tmetadata\n");
}

static void print_tsv_line(struct buffer *out, const struct sandbox *sandbox)
{
	cJSON *row = sandbox_parse_row(sandbox);

	buffer_add_string(out, sandbox->id);
	buffer_add_char(out, '\t');
	text_add_line(out, sandbox->state);
	buffer_add_char(out, '\t');
	json_print_cells(out, columns, row);
	buffer_add_char(out, '\t');
	buffer_add(out, sandbox->metadata.data, sandbox->metadata.size);
	cJSON_Delete(row);
}

static void print_jsonl_line(struct buffer *out, const struct sandbox *sandbox)
{
	buffer_add_string(out, sandbox->row);
}

static const struct layout {
	void (*print_header)(struct buffer *out);
	void (*print_line)(struct buffer *out, const struct sandbox *sandbox);
} layouts[] = {
	{ print_tsv_header, print_tsv_line },
	{ NULL, print_jsonl_line },
};

/* What is kept of a table from one reader to the next. */
struct table {
	struct content *content;
	uint64_t version; /* of the listing that it was made from */
};

static void build(struct content **table, const struct layout *layout,
		  const struct listing *listing)
{
	struct buffer text = { 0 };

	if (layout->print_header)
		layout->print_header(&text);
	for (size_t i = 0; i < listing->count; i++) {
		layout->print_line(&text, listing->sandboxes[i]);
		buffer_add_char(&text, '\n');
	}
	content_replace(table, &text);
}

static int produce_table(struct op *op, const struct row *row, struct content **content)
{
	const struct layout *layout = row->data;
	struct table *tables = component_state(op->tree, &tables_component);
	struct table *table = &tables[layout - layouts];
	struct fleet *fleet = fleet_of(op->tree);
	int answer = fleet_demand(fleet, &op->demand);

	if (answer)
		return answer;
	if (table->version != fleet->store.shown->version)
		build(&table->content, layout, fleet->store.shown);
	table->version = fleet->store.shown->version;
	*content = table->content;
	return 0;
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
	{ "sandboxes.tsv", &generated_type, &layouts[0], .produce = produce_table },
	{ "sandboxes.jsonl", &generated_type, &layouts[1], .produce = produce_table },
	{ 0 },
};

static void stop(void *tables)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		content_unref(((struct table *)tables)[i].content);
}

const struct component tables_component = {
	.size = COUNT_OF(layouts) * sizeof(struct table),
	.stop = stop,
	.top_rows = rows,
};
