#include "fs/reopen.h"

#include <stdio.h>

#define KEY_SIZE (PATH_MAX + 16)

/* It is a resource only so that the remote's pool frees it. */
struct waiting_reader {
	struct resource resource;
	struct reader *reader;
	nanos until;
};

static void release(struct resource *resource)
{
	reader_free(((struct waiting_reader *)resource)->reader);
}

static const struct resource_type waiting_type = {
	.release = release,
	.size = sizeof(struct waiting_reader),
};

static const char *key_of(const struct op *op, const char *path, char key[static KEY_SIZE])
{
	snprintf(key, KEY_SIZE, "%d %s", (int)op->pid, path);
	return key;
}

void reopen_keep(const struct op *op, struct reader *reader)
{
	char key[KEY_SIZE];
	struct remote *remote = reader->version.remote;
	struct waiting_reader *waiting =
		resource_use(&remote->pool, &waiting_type, key_of(op, reader->version.name, key));

	reader_free(waiting->reader);
	waiting->reader = reader;
	waiting->until = op->demand.now + remote->envd.timeout;
	waiting->resource.memory = sizeof(*reader);
	resource_weigh(&waiting->resource);
}

static struct waiting_reader *find(const struct op *op, struct remote *remote, const char *path)
{
	char key[KEY_SIZE];
	struct waiting_reader *waiting =
		resource_find(&remote->pool, &waiting_type, key_of(op, path, key));

	if (!waiting || op->demand.since >= waiting->until)
		return NULL;
	return waiting;
}

const struct reader *reopen_find(const struct op *op, struct remote *remote, const char *path)
{
	const struct waiting_reader *waiting = find(op, remote, path);

	return waiting ? waiting->reader : NULL;
}

struct reader *reopen_take(const struct op *op, struct remote *remote, const char *path)
{
	struct waiting_reader *waiting = find(op, remote, path);

	if (!waiting)
		return NULL;

	struct reader *reader = waiting->reader;

	waiting->reader = NULL;
	resource_drop(&waiting->resource);
	return reader;
}
