#include "records/evictions.h"

#include <stdlib.h>

#include "base/log.h"

/* The note that one process has lost one journal. It is an empty resource in the journals' pool, so
 * that old notes are dropped as anything else is. */
static const struct resource_type note_type = { 0 };

/* Returns a key that the caller frees. */
static char *key_of_note(pid_t reader, const struct resource_type *type, const char *key)
{
	return xformat("%ld %p %s", (long)reader, (const void *)type, key);
}

void evictions_note_read(const struct op *op, struct journal *journal)
{
	journal->last_reader = op->pid;
	journal->last_read = op->demand.now;
}

/* A journal that tail has opened but has yet to poll is in use too, and so is a version of runs.tsv
 * that a reader still has. */
static bool is_in_use(const struct op *op, const struct resource *resource)
{
	if (!is_journal_type(resource->type))
		return resource->content && resource->content->refs > 1;

	const struct journal *journal = (const struct journal *)resource;

	if (op->demand.now - journal->last_read >= JOURNAL_FOLLOWED_FOR)
		return false;
	return resource->item.followed || journal->last_reader == op->pid;
}

/* Whether a journal of any size would fit beside those in use. */
static bool has_room(const struct op *op, const struct pool *pool)
{
	const struct lru_item *item;
	size_t in_use = 0;

	TAILQ_FOREACH (item, &pool->lru.by_use, link)
		if (is_in_use(op, (const struct resource *)item))
			in_use += item->cost;
	return in_use + JOURNAL_MOST_BYTES <= pool->lru.limit;
}

static bool is_back(const struct pool *pool, const struct resource_type *type, const char *key)
{
	const struct journal *journal = resource_find(pool, type, key);

	return journal && journal->complete;
}

bool evictions_admit(const struct op *op, struct pool *pool, const struct resource_type *type,
		     const char *key)
{
	char *note_key = key_of_note(op->pid, type, key);
	struct resource *note = resource_find(pool, &note_type, note_key);
	bool has_lost_it = op->was_dropped || note;
	bool is_admitted = !has_lost_it || is_back(pool, type, key) || has_room(op, pool);

	if (!is_admitted) {
		log_debug("the %s of \"%s\" is stale for process %ld, as it was dropped and those "
			  "in use leave no room",
			  type->route->name, key, (long)op->pid);
		resource_use(pool, &note_type, note_key);
	} else if (note) {
		log_debug("process %ld gets the %s of \"%s\" again, as there is room now",
			  (long)op->pid, type->route->name, key);
		resource_drop(note);
	}
	free(note_key);
	return is_admitted;
}
