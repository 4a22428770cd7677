#include "fs/fs.h"

#include <errno.h>

#include "base/log.h"
#include "fleet/component.h"
#include "fs/neighbours.h"
#include "fs/prefetch.h"
#include "fs/remote_directory.h"
#include "sandboxes/directory.h"
#include "vfs/row.h"

/* ENOENT would tell a script that the file it looks for is not in the sandbox. */
static int refuse_entry(struct op *op, const struct row *row)
{
	log_debug("%s/%s is refused, because this mount lacks the option files", op->node->path,
		  row->name);
	return EOPNOTSUPP;
}

static const struct node_type disabled_type = { .format = S_IFDIR, .enter = refuse_entry };

/* No directory lists fs, so that a walk of the mount contacts no sandbox. */
static const struct row enabled_rows[] = {
	{ .name = "fs",
	  .type = &remote_directory_type,
	  .data = &fs_component,
	  .flags = ROW_UNLISTED },
	{ 0 },
};

static const struct row disabled_rows[] = {
	{ .name = "fs", .type = &disabled_type, .flags = ROW_UNLISTED },
	{ 0 },
};

static void start(void *remotes, struct tree *tree)
{
	remotes_init(remotes, fleet_of(tree));
	rows_add(tree, &sandbox_directory_type, tree->config->files ? enabled_rows : disabled_rows);
}

static void stop(void *remotes)
{
	remotes_destroy(remotes);
}

static nanos run(void *state, nanos now)
{
	struct remotes *remotes = state;
	nanos wake = remotes_enforce(remotes, now);
	struct remote *remote;

	LIST_FOREACH (remote, &remotes->in_use, link) {
		prefetch_run(remote, now);
		neighbours_run(remote, now);
	}
	return wake;
}

/* The same work is done before requests go out, so that none leaves on a detail that has grown too
 * old, and the guesses that a reader's call has led to leave in the same turn. */
static void prepare(void *remotes, nanos now)
{
	run(remotes, now);
}

const struct component fs_component = {
	.size = sizeof(struct remotes),
	.start = start,
	.stop = stop,
	.prepare = prepare,
	.run = run,
};
