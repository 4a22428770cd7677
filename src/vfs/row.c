#include "vfs/row.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/timestamp.h"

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

	if (!row || row->type->enter)
		return row ? row->type->enter(op, row) : ENOENT;
	op->node = node_share(op->tree, row->type, op->node, row->name);
	op->node->constant = row;
	int answer = row->type->stat(op);

	op->entry.name_lease = LONGEST_LEASE;
	return answer;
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

/* One reader's file. */
struct reading {
	const struct row *row;
	const struct node_type *parent_type;
	struct content *content; /* NULL until the first stat() */
	uint64_t origin;	 /* where in the content this reader's file begins */
	int error;		 /* in place of content */
};

static mode_t mode_of(const struct row *row)
{
	return row->flags & ROW_PRIVATE ? S_IFREG | S_IRUSR : FILE_MODE;
}

/* Looks for more of a growing file. In an outage the file just stops growing, so tail -f goes on.
 * A file that the cache has dropped is not fetched again for this reader: that would push out
 * another, and a tail -f of more than fits would fetch them all in turn for ever. */
static int follow(struct op *op, const struct reading *reading)
{
	struct content *content = NULL;

	if (reading->content->discarded)
		return ESTALE;
	op->demand.following = true;

	int answer = reading->row->produce(op, reading->row, &content);

	if (answer == PENDING || answer == EFBIG)
		return answer;
	if (answer == 0 && content != reading->content)
		return ESTALE;
	return 0;
}

/* A resource that is dropped with its content gives ESTALE to those who have it open. A printed
 * file is small, so they may keep theirs. */
static void release_printed(struct resource *file)
{
	content_unref(file->content);
	file->content = NULL;
}

/* The last text of each path is kept, so that its mtime moves only when the text changes. */
static int produce_printed(struct op *op, const struct row *row, struct content **content)
{
	static const struct resource_type printed = { .release = release_printed };
	struct printout out = { .created = timestamp_now() };
	int answer = row->print(op, row, &out);

	if (answer)
		return answer;
	struct resource *file = resource_use(&op->tree->printed, &printed, op->node->path);
	bool is_new = !file->content;

	buffer_add_string(&out.text, out.text.size ? "\n" : "");
	content_replace(&file->content, &out.text);
	if (is_new)
		file->content->modified = out.created;
	resource_weigh(file);
	*content = file->content;
	return 0;
}

static int bind_content(struct op *op, struct reading *reading)
{
	const struct row *row = reading->row;
	struct content *content;
	int answer = (row->print ? produce_printed : row->produce)(op, row, &content);

	if (!answer) {
		reading->content = content_ref(content);
		reading->origin = content->base;
	}
	/* If stat() failed, a glob would skip this file without a word. So read() fails instead. */
	if (answer > 0 && answer != ENOENT && row->flags & ROW_LIVE) {
		reading->error = answer;
		return 0;
	}
	return answer;
}

static int generated_stat(struct op *op)
{
	struct reading *reading = op->node->state;
	bool grows = reading->row->flags & ROW_GROWS;
	int answer = 0;

	if (!reading->content && !reading->error)
		answer = bind_content(op, reading);
	else if (reading->content && grows)
		answer = follow(op, reading);
	if (answer)
		return answer;

	if (!reading->content) {
		op->entry = node_entry(op->node, mode_of(reading->row), op->tree->mounted, 0);
		op->entry.size = NOMINAL_SIZE;
		return op->about_to_read ? reading->error : 0;
	}
	op->entry = node_entry(op->node, mode_of(reading->row), reading->content->modified,
			       grows ? op->demand.lease : LONGEST_LEASE);
	op->entry.size = content_end(reading->content) - reading->origin;
	return 0;
}

static int generated_read(struct op *op)
{
	const struct reading *reading = op->node->state;
	const struct content *content = reading->content;
	uint64_t offset = reading->origin + op->offset;

	if (!content)
		return reading->error ? reading->error : ESTALE;
	/* The note that replaces dropped bytes is only for the readers who began at it. */
	if (reading->origin != content->base && offset < content->base + content->preface)
		return ESTALE;
	return content_read(content, offset, &op->bytes) ? 0 : ESTALE;
}

static bool generated_is_alive(struct tree *tree, const struct node *node)
{
	const struct node_type *parent = ((const struct reading *)node->state)->parent_type;

	return !parent->child_is_alive || parent->child_is_alive(tree, node);
}

static void generated_release(struct node *node)
{
	struct reading *reading = node->state;

	content_unref(reading->content);
	free(reading);
}

static int generated_enter(struct op *op, const struct row *row)
{
	struct node *node = node_add(op->tree, &generated_type, op->node, row->name);
	struct reading *reading = node->state = xmalloc(sizeof(*reading));

	*reading = (struct reading){ .row = row, .parent_type = op->node->type };
	op->entry = node_entry(node, mode_of(row), op->tree->mounted, 0);
	return 0;
}

const struct node_type generated_type = {
	.format = S_IFREG,
	.enter = generated_enter,
	.stat = generated_stat,
	.read = generated_read,
	.is_alive = generated_is_alive,
	.release = generated_release,
};

int constant_directory_stat(struct op *op)
{
	op->entry = node_entry(op->node, DIRECTORY_MODE, op->tree->mounted, LONGEST_LEASE);
	return 0;
}

static int root_stat(struct op *op)
{
	constant_directory_stat(op);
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
