#include "records/sorted_lines.h"

#include <stdlib.h>
#include <string.h>

struct buffer *sorted_lines_add(struct sorted_lines *table, double rank)
{
	if (table->lines.count > 0)
		buffer_add_char(&table->text, '\0');

	struct ranked_line line = { .rank = rank, .offset = table->text.size };

	VECTOR_PUSH(&table->lines, line);
	return &table->text;
}

/* The tab after a cell is compared too. It sorts before any character that a cell can have. */
static int compare_first_cells(const char *left, const char *right)
{
	return strncmp(left, right, strcspn(left, "\t") + 1);
}

static int compare_lines(const void *a, const void *b)
{
	const struct ranked_line *left = a;
	const struct ranked_line *right = b;
	int order = COMPARE(left->rank, right->rank);

	if (order == 0)
		order = compare_first_cells(left->text, right->text);
	if (order == 0)
		order = COMPARE(left->offset, right->offset);
	return order;
}

void sorted_lines_print(struct sorted_lines *table, struct buffer *out)
{
	struct ranked_line *lines = table->lines.items;

	/* The text moves while it grows, so the lines get their addresses only now. */
	for (size_t i = 0; i < table->lines.count; i++)
		lines[i].text = table->text.data + lines[i].offset;
	VECTOR_SORT(&table->lines, compare_lines);
	for (size_t i = 0; i < table->lines.count; i++) {
		buffer_add_char(out, '\n');
		buffer_add_string(out, lines[i].text);
	}
}

void sorted_lines_free(struct sorted_lines *table)
{
	buffer_free(&table->text);
	free(table->lines.items);
	*table = (struct sorted_lines){ 0 };
}
