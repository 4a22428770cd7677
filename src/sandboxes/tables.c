#include "sandboxes/tables.h"

#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"

/* The columns between the state and the metadata. Those two need no parsing. */
static const struct column {
	const char *field;
	void (*print)(struct buffer *out, const cJSON *value);
} columns[] = {
	{ "template", json_print_cell },   { "startedAt", json_print_time_cell },
	{ "endAt", json_print_time_cell }, { "cpuCount", json_print_cell },
	{ "memoryMB", json_print_cell },   { "diskSizeMB", json_print_cell },
};

static void print_tsv_header(struct buffer *out)
{
	buffer_add_string(out, "sandboxID\tstate\t");
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		buffer_format(out, "%s\t", columns[i].field);
	buffer_add_string(out, "metadata\n");
}

static void print_tsv_line(struct buffer *out, const struct sandbox *sandbox)
{
	cJSON *row = sandbox_parse_row(sandbox);

	buffer_add_string(out, sandbox->id);
	buffer_add_char(out, '\t');
	text_add_line(out, sandbox->state);
	buffer_add_char(out, '\t');
	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		columns[i].print(out, json_get(row, columns[i].field));
		buffer_add_char(out, '\t');
	}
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
	[TABLE_TSV] = { print_tsv_header, print_tsv_line },
	[TABLE_JSONL] = { NULL, print_jsonl_line },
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

int tables_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content)
{
	const struct listing *listing = cache_listing(tree->cache);
	struct memo *memo = source->memo;
	int answer = cache_demand(tree->cache, demand);

	if (answer)
		return answer;
	if (memo->version != listing->version)
		build(&memo->content, &layouts[source->file->which], listing);
	memo->version = listing->version;
	*content = memo->content;
	return 0;
}
