#include "records/cells.h"

#include <string.h>

#include "base/alloc.h"
#include "base/json_print.h"

static const enum event_column lasting_columns[] = {
	COLUMN_SANDBOX_ID, COLUMN_CPU_COUNT, COLUMN_MEMORY_MB, COLUMN_TEMPLATE_ID, COLUMN_METADATA,
};
/* The members of a sandbox's row for those columns, up to the metadata. */
static const char *const lasting_members[] = {
	"sandboxID", "cpuCount", "memoryMB", "templateID", NULL,
};

static const char *placeholder_of(enum event_column column)
{
	return column == COLUMN_METADATA ? "{}" : "-";
}

/* Reads the cell at *@text into its @column, and moves on to the next cell. */
static void read_cell(struct cells *cells, enum event_column column, const char **text)
{
	const char *placeholder = placeholder_of(column);
	size_t size = strcspn(*text, "\t\n");
	bool tells_nothing = size == strlen(placeholder) && memcmp(*text, placeholder, size) == 0;

	if (!tells_nothing)
		cells->at[column] = (struct span){ .data = *text, .size = size };
	*text += size + 1;
}

struct cells cells_of_line(const char *line)
{
	struct cells cells = { 0 };

	for (enum event_column column = 0; column < EVENT_COLUMN_COUNT; column++)
		read_cell(&cells, column, &line);
	return cells;
}

struct cells cells_of_sandbox(const struct sandbox *sandbox, struct buffer *text)
{
	cJSON *row = sandbox_parse_row(sandbox);

	buffer_cut(text, 0);
	json_print_cells(text, lasting_members, row);
	buffer_add_char(text, '\t');
	json_print_compact(text, sandbox_metadata_in(row));
	cJSON_Delete(row);

	const char *line = text->data;
	struct cells cells = { 0 };

	for (size_t i = 0; i < COUNT_OF(lasting_columns); i++)
		read_cell(&cells, lasting_columns[i], &line);
	return cells;
}

void cells_fill_gaps(struct cells *cells, const struct cells *source)
{
	for (size_t i = 0; i < COUNT_OF(lasting_columns); i++) {
		enum event_column column = lasting_columns[i];

		if (cells->at[column].size == 0)
			cells->at[column] = source->at[column];
	}
}

char *cells_copy(const struct cells *cells, enum event_column column)
{
	struct span cell = cells->at[column];

	if (cell.size == 0)
		return xstrdup("");
	return xstrndup(cell.data, cell.size);
}

void cells_print(struct buffer *out, const struct cells *cells, enum event_column column)
{
	struct span cell = cells->at[column];

	if (cell.size > 0)
		buffer_add(out, cell.data, cell.size);
	else
		buffer_add_string(out, placeholder_of(column));
}
