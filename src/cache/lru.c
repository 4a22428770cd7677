#include "cache/lru.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* A guess at a file's share of the maps, its node and the allocator's own words. */
#define OVERHEAD 512

void shelf_init(struct shelf *shelf)
{
	*shelf = (struct shelf){ 0 };
	TAILQ_INIT(&shelf->by_use);
}

static void set_cost(struct shelf *shelf, struct live_file *file, size_t cost)
{
	shelf->cost = shelf->cost - file->cost + cost;
	if (file->followed)
		shelf->followed_cost = shelf->followed_cost - file->cost + cost;
	file->cost = cost;
}

static void drop(struct shelf *shelf, struct live_file *file)
{
	map_remove(&shelf->by_id[file->kind], hash_string(file->id), file);
	TAILQ_REMOVE(&shelf->by_use, file, link);
	shelf->count--;
	set_cost(shelf, file, 0);
	/* The kernel keeps a node, and the node its content, long after the last close. */
	if (file->content)
		content_discard(file->content);
	content_unref(file->content);
	logbook_free(file->logbook);
	free(file);
}

void shelf_destroy(struct shelf *shelf)
{
	for (struct live_file *file = TAILQ_FIRST(&shelf->by_use), *next; file; file = next) {
		next = TAILQ_NEXT(file, link);
		drop(shelf, file);
	}
	for (int kind = 0; kind < LIVE_KINDS; kind++)
		map_free(&shelf->by_id[kind]);
}

static bool file_matches(const void *file, const void *id)
{
	return strcmp(((const struct live_file *)file)->id, id) == 0;
}

struct live_file *shelf_find(const struct shelf *shelf, enum live_kind kind, const char *id)
{
	return map_find(&shelf->by_id[kind], hash_string(id), file_matches, id);
}

struct live_file *shelf_use(struct shelf *shelf, enum live_kind kind, const char *id)
{
	struct live_file *file = shelf_find(shelf, kind, id);

	if (file) {
		TAILQ_REMOVE(&shelf->by_use, file, link);
	} else {
		file = xzalloc(sizeof(*file) + strlen(id) + 1);
		file->kind = kind;
		file->freshness = FRESHNESS_NONE;
		memcpy(file->id, id, strlen(id) + 1);
		map_add(&shelf->by_id[kind], hash_string(id), file);
		shelf->count++;
		shelf_weigh(shelf, file);
	}
	TAILQ_INSERT_HEAD(&shelf->by_use, file, link);
	return file;
}

void shelf_weigh(struct shelf *shelf, struct live_file *file)
{
	set_cost(shelf, file,
		 OVERHEAD + (file->content ? file->content->held.capacity : 0) +
			 (file->logbook ? logbook_size(file->logbook) : 0));
}

void shelf_note_followed(struct shelf *shelf, struct live_file *file)
{
	if (!file->followed)
		shelf->followed_cost += file->cost;
	file->followed = true;
}

void shelf_trim(struct shelf *shelf)
{
	struct live_file *file = TAILQ_LAST(&shelf->by_use, live_files);

	for (size_t rank = shelf->count; rank > SHELF_SPARED && shelf->cost > SHELF_LIMIT; rank--) {
		struct live_file *newer = TAILQ_PREV(file, live_files, link);

		if (!file->freshness.busy &&
		    (!file->followed || shelf->followed_cost > SHELF_FOLLOWED_LIMIT))
			drop(shelf, file);
		file = newer;
	}
}
