#include "vfs/row.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/timestamp.h"

void rows_add(struct tree *tree, const struct node_type *parent, const struct row *rows)
{
	for (const struct row *row = rows; row->name; row++) {
		struct placed_row placed = { .parent = parent, .row = row };

		VECTOR_PUSH(&tree->rows, placed);
	}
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

/* Completes the lookup of a directory that always exists, so its name may be kept for long. */
static int enter_constant_directory(struct op *op, const struct row *row)
{
	op->node = node_share(op->tree, row->type, op->node, row->name);
	op->node->constant = row;
	int answer = row->type->stat(op);

	assert(answer != PENDING);
	op->entry.name_lease = LONGEST_LEASE;
	return answer;
}

int rows_lookup(struct op *op)
{
	const struct row *row = rows_find(op);

	if (!row)
		return ENOENT;
	if (row->type->enter)
		return row->type->enter(op, row);
	return enter_constant_directory(op, row);
}

static bool is_listed(const struct row *row, const struct config *config)
{
	if (row->flags & ROW_UNLISTED)
		return false;
	if (row->flags & ROW_LIVE)
		return config->list_live;
	return true;
}

bool rows_next(const struct directory *directory, uint64_t *position, struct child *child)
{
	const struct tree *tree = directory->tree;

	while (*position < tree->rows.count) {
		const struct placed_row *placed = &tree->rows.items[*position];
		const struct row *row = placed->row;

		*position += 1;
		if (placed->parent == directory->type && is_listed(row, tree->config)) {
			child_set(child, row->name, strlen(row->name), row->type->format);
			return true;
		}
	}
	return false;
}

/* A reader's file begins empty. bind_content() moves it to one of the other states, for good. */
enum reading_state {
	READING_EMPTY,	/* it has been looked up, and no stat() has been answered yet */
	READING_BOUND,	/* it has its content */
	READING_FAILED, /* its content could not be had, which each read reports */
};

/* One reader's generated file. */
struct reading {
	const struct row *row;
	const struct node_type *parent_type;
	enum reading_state state;
	struct content *content; /* once it is bound */
	uint64_t origin;	 /* where in the content this reader's file begins */
	int error;		 /* once it has failed */
};

static mode_t mode_of(const struct row *row)
{
	if (row->flags & ROW_PRIVATE)
		return S_IFREG | S_IRUSR;
	return FILE_MODE;
}

/* Looks for more of a growing file. In an outage the file just stops growing, so tail -f
 * goes on. */
static int follow(struct op *op, struct reading *reading)
{
	struct content *content = NULL;

	op->was_dropped = reading->content->discarded;
	op->demand.following = true;

	int answer = reading->row->produce(op, reading->row, &content);

	if (answer == PENDING || answer == EFBIG || answer == ESTALE)
		return answer;
	if (answer != 0 || content == reading->content)
		return 0;
	/* The cache has dropped the reader's copy, and fetched the file again. */
	if (!content_continues(content, reading->content)) {
		log_debug("an open %s is stale, as it came back with another beginning",
			  reading->row->name);
		return ESTALE;
	}
	content_unref(reading->content);
	reading->content = content_ref(content);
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
	const char *ending = out.text.size > 0 ? "\n" : "";

	buffer_add_string(&out.text, ending);
	content_replace(&file->content, &out.text);
	if (is_new)
		file->content->modified = out.created;
	resource_weigh(file);
	*content = file->content;
	return 0;
}

static int produce_content(struct op *op, const struct row *row, struct content **content)
{
	if (row->print)
		return produce_printed(op, row, content);
	return row->produce(op, row, content);
}

/* If stat() failed for a live file that exists, a glob would skip that file without a word. So the
 * stat() succeeds, and the read() fails instead. ESTALE is only for a reader who had the file open,
 * and a failed read() would end its tail -f of all other files too. */
static bool is_left_to_read(const struct row *row, int answer)
{
	if (answer == PENDING || answer == ENOENT || answer == ESTALE)
		return false;
	return row->flags & ROW_LIVE;
}

static int bind_content(struct op *op, struct reading *reading)
{
	struct content *content = NULL;
	int answer = produce_content(op, reading->row, &content);

	assert(reading->state == READING_EMPTY);
	if (answer == 0) {
		reading->state = READING_BOUND;
		reading->content = content_ref(content);
		reading->origin = content->base;
		return 0;
	}
	if (!is_left_to_read(reading->row, answer))
		return answer;
	log_debug("reads of this %s will fail, as it could not be fetched: %s", reading->row->name,
		  strerror(answer));
	reading->state = READING_FAILED;
	reading->error = answer;
	return 0;
}

/* Gives @reading its content, or brings that up to date. */
static int update(struct op *op, struct reading *reading)
{
	switch (reading->state) {
	case READING_EMPTY:
		return bind_content(op, reading);
	case READING_BOUND:
		if (reading->row->flags & ROW_GROWS)
			return follow(op, reading);
		break;
	case READING_FAILED:
		break;
	}
	return 0;
}

static int describe_failed(struct op *op, const struct reading *reading)
{
	op->entry = node_entry(op->node, mode_of(reading->row), op->tree->mounted, 0);
	op->entry.size = NOMINAL_SIZE;
	return op->about_to_read ? reading->error : 0;
}

static int describe_bound(struct op *op, const struct reading *reading)
{
	bool grows = reading->row->flags & ROW_GROWS;
	nanos lease = grows ? op->demand.lease : LONGEST_LEASE;

	op->entry = node_entry(op->node, mode_of(reading->row), reading->content->modified, lease);
	op->entry.size = content_end(reading->content) - reading->origin;
	return 0;
}

static int generated_stat(struct op *op)
{
	struct reading *reading = op->node->state;
	int answer = update(op, reading);

	if (answer)
		return answer;
	if (reading->state == READING_FAILED)
		return describe_failed(op, reading);
	return describe_bound(op, reading);
}

/* A file that has lost its oldest bytes begins with a note that says so. That note is only for the
 * readers who began at it; an earlier one would take it for the bytes that it replaces. */
static bool would_read_foreign_note(const struct reading *reading, uint64_t offset)
{
	const struct content *content = reading->content;

	return reading->origin != content->base && offset < content->base + content->preface;
}

static int generated_read(struct op *op)
{
	const struct reading *reading = op->node->state;
	uint64_t offset = reading->origin + op->offset;

	switch (reading->state) {
	case READING_EMPTY:
		return ESTALE;
	case READING_FAILED:
		return reading->error;
	case READING_BOUND:
		break;
	}
	if (would_read_foreign_note(reading, offset) ||
	    !content_read(reading->content, offset, &op->bytes)) {
		log_debug("an open %s is stale, as the bytes that its reader wants were dropped",
			  reading->row->name);
		return ESTALE;
	}
	return 0;
}

static bool generated_is_alive(struct tree *tree, const struct node *node)
{
	const struct reading *reading = node->state;
	const struct node_type *parent = reading->parent_type;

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
	struct reading *reading = xmalloc(sizeof(*reading));

	*reading = (struct reading){ .row = row, .parent_type = op->node->type };
	node->state = reading;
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
