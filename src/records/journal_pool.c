#include "records/journal_pool.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"

/* A version of the table is never fetched. It is a resource so that the pool counts it. */
static const struct resource_type version_type = { 0 };

static bool is_over_limit(const struct lru *lru)
{
	return lru->cost > lru->limit;
}

/* Drops the least recently used until the rest fits, sparing those followed after @spared_after. */
static void drop_oldest(struct lru *lru, nanos spared_after)
{
	struct lru_item *item = TAILQ_LAST(&lru->by_use, lru_items);

	while (item && is_over_limit(lru)) {
		struct lru_item *newer = lru_newer(item);
		bool is_followed = item->followed && item->followed > spared_after;

		if (!item->pins && !is_followed) {
			log_debug("dropping %zu bytes of a log, history or table (key \"%s\"), as "
				  "together they are over their limit",
				  item->cost, item->key);
			lru_drop(lru, item);
		}
		item = newer;
	}
}

/* What is being followed goes last, so that a large grep does not end a tail -f. */
bool journal_pool_make_room(struct pool *pool, struct fault *fault, nanos now)
{
	lru_trim(&pool->lru);
	drop_oldest(&pool->lru, now - JOURNAL_FOLLOWED_FOR);
	drop_oldest(&pool->lru, FOREVER);
	if (!is_over_limit(&pool->lru))
		return true;
	return fail(
		fault, ENOMEM,
		"the logs and histories that are being fetched need over 512 MiB; read fewer at "
		"once, or mount with a shorter since");
}

/* Drops the versions that no reader has, except for the newest. Lends that, or gives NULL. */
static struct resource *drop_unread_versions(struct pool *pool)
{
	struct lru_item *item = TAILQ_FIRST(&pool->lru.by_use);
	struct resource *newest = NULL;

	while (item) {
		struct resource *resource = (struct resource *)item;

		item = TAILQ_NEXT(item, link);
		if (resource->type != &version_type)
			continue;
		if (!newest)
			newest = resource;
		else if (resource->content->refs == 1)
			resource_drop(resource);
	}
	return newest;
}

/* Takes over the reference to @content. Its address serves as a key that no other version has. */
static struct resource *use_version(struct pool *pool, struct content *content)
{
	char *key = xformat("%p", (void *)content);
	struct resource *version = resource_use(pool, &version_type, key);

	free(key);
	content_unref(version->content);
	version->content = content;
	resource_weigh(version);
	return version;
}

bool journal_pool_keep_table(struct pool *pool, struct buffer *text, struct content **content,
			     struct fault *fault, nanos now)
{
	const struct resource *last = drop_unread_versions(pool);

	/* If the text has not changed, the last version serves again and keeps its mtime. */
	*content = last ? content_ref(last->content) : NULL;
	content_replace(content, text);

	struct resource *version = use_version(pool, *content);

	drop_unread_versions(pool);
	version->item.pins++;

	bool fits = journal_pool_make_room(pool, fault, now);

	version->item.pins--;
	if (!fits)
		resource_drop(version);
	return fits;
}
