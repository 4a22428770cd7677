#include "vfs/row.h"

#include <errno.h>
#include <string.h>

void rows_add(struct tree *tree, const struct node_type *parent, const struct row *rows)
{
	for (; rows->name; rows++)
		VECTOR_PUSH(&tree->rows, ((struct placed_row){ parent, rows }));
}

const struct row *rows_find(const struct op *op)
{
	for (size_t i = 0; i < op->tree->rows.count; i++) {
		const struct placed_row *placed = &op->tree->rows.items[i];

		if (placed->parent == op->node->type && strcmp(placed->row->name, op->name) == 0)
			return placed->row;
	}
	return NULL;
}

int rows_lookup(struct op *op)
{
	const struct row *row = rows_find(op);

	return row ? row->type->enter(op, row) : ENOENT;
}

bool rows_next(const struct directory *directory, uint64_t *position, struct child *child)
{
	const struct tree *tree = directory->tree;
	unsigned hidden = ROW_UNLISTED | (tree->config->list_live ? 0 : ROW_LIVE);

	while (*position < tree->rows.count) {
		const struct placed_row *placed = &tree->rows.items[(*position)++];
		const struct row *row = placed->row;

		if (placed->parent == directory->type && !(row->flags & hidden)) {
			child_set(child, row->name, strlen(row->name), row->type->format);
			return true;
		}
	}
	return false;
}

static int root_stat(struct op *op)
{
	op->entry = node_entry(op->node, DIRECTORY_MODE, op->tree->mounted, LONGEST_LEASE);
	/* For allow_root the kernel admits everyone and libfuse turns the others away, but libfuse
	 * never hears of what the kernel serves from its cache. */
	if (op->tree->config->allow_root)
		op->entry.mode &= ~(mode_t)(S_IRWXG | S_IRWXO);
	return 0;
}

const struct node_type root_type = {
	.stat = root_stat,
	.lookup = rows_lookup,
	.next = rows_next,
};
