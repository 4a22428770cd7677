/* A row declares one fixed name in every directory of one type, and for most files how to make
 * their content. Lookup and readdir both go by the rows, so a feature can add names to a directory
 * that knows nothing of it. */
#pragma once
#include "vfs/node.h"

enum {
	/* It costs a request of its own. So that a walk of the mount stays free, it is opened by
	 * name, and listed only with list_live. */
	ROW_LIVE = 1,
	ROW_UNLISTED = 2, /* it is not listed even with list_live */
	ROW_GROWS = 4,	  /* its content is appended to, and can be followed */
	ROW_PRIVATE = 8,  /* only the owner may read it */
};

/* What a row's .print fills in. */
struct printout {
	struct buffer text; /* without the final newline */
	/* The file's mtime until its text is seen to change. It starts as the present. */
	struct timespec created;
};

/* A table of rows ends in one without a name. */
struct row {
	const char *name;
	const struct node_type *type;
	const void *data; /* for the type, or for the functions below */
	unsigned flags;

	/* A row of generated_type has one of these two. Each answers the demand of @op, whose node
	 * is the file. With 0, the first lends *@content until the next turn of the loop. The
	 * second prints the file anew for each reader, and adds no text unless it returns 0. */
	int (*produce)(struct op *op, const struct row *row, struct content **content);
	int (*print)(struct op *op, const struct row *row, struct printout *out);
};

/* A file whose content comes from its row. Each lookup gets a node of its own at once, and the
 * first stat() gives that node its content. So the wait blocks no directory, and readers of a
 * growing file do not share a page cache, in which concurrent runs of tail -f would read
 * NUL bytes. */
extern const struct node_type generated_type;
/* The top directory, which has nothing but rows and never waits. */
extern const struct node_type root_type;

/* Gives each directory of the type @parent the names in @rows, which must outlive @tree. */
void rows_add(struct tree *tree, const struct node_type *parent, const struct row *rows);
/* Lends the row that @op looks up, or gives NULL. */
const struct row *rows_find(const struct op *op);

/* The .lookup and .next of a directory that has nothing but rows. */
int rows_lookup(struct op *op);
bool rows_next(const struct directory *directory, uint64_t *position, struct child *child);
/* The .stat of a directory whose attributes never change. */
int constant_directory_stat(struct op *op);
