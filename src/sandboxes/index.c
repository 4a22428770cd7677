#include "sandboxes/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* The bytes of paths. Each index adds a block for the paths that it is the first to have. */
struct block {
	unsigned refs;
	struct block *older;
	char *text;
};

struct index {
	unsigned refs;
	const struct view *view;
	struct listing *listing; /* holds the bytes of the paths that are just an ID */
	struct block *blocks;	 /* hold the others */
	size_t dropped;		 /* paths that are in the blocks, but not in the index any more */
	VECTOR(const char *) paths;
};

/* Paths with their bytes. */
struct path_list {
	struct buffer text;
	VECTOR(const char *) paths;
};

const struct view ungrouped;

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void sort_paths(struct path_list *list)
{
	for (size_t at = 0; at < list->text.size; at += strlen(list->text.data + at) + 1)
		VECTOR_PUSH(&list->paths, list->text.data + at);
	VECTOR_SORT(&list->paths, compare_paths);
}

/* Lists the paths of the versions that @listing has and @other lacks. @other may be NULL. */
static struct path_list paths_only_in(const struct view *view, const struct listing *listing,
				      const struct listing *other)
{
	struct path_list list = { 0 };

	for (size_t i = 0; !other && i < COUNT_OF(view->permanent) && view->permanent[i]; i++)
		buffer_add(&list.text, view->permanent[i], strlen(view->permanent[i]) + 1);
	for (size_t i = 0, at = 0; i < listing->count; i++) {
		const struct sandbox *sandbox = listing->sandboxes[i];

		if (other && (at == other->count || other->sandboxes[at] != sandbox))
			at = listing_position(other, sandbox->id);
		if (other && at < other->count && other->sandboxes[at] == sandbox)
			at++;
		else
			view->add_paths(&list.text, sandbox);
	}
	sort_paths(&list);
	return list;
}

/* The first path of @group whose next @length bytes are not below @key; with @past, above it. */
static size_t search(const struct group *group, const char *key, size_t length, bool past)
{
	size_t low = group->first, high = group->end;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		int order = strncmp(group->index->paths.items[middle] + group->prefix_length, key,
				    length);

		if (order < 0 || (past && order == 0))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Moves the paths of @rest that sort before @path, or with NULL all, to the end of @index. */
static void take_paths_before(struct index *index, struct group *rest, const char *path)
{
	size_t stop = path ? search(rest, path, strlen(path) + 1, false) : rest->end;

	for (; rest->first < stop; rest->first++)
		index->paths.items[index->paths.count++] = rest->index->paths.items[rest->first];
}

/* Parsing and sorting all of a large fleet's metadata takes seconds, so an index is made from the
 * one before it, which may be NULL. */
static void derive(struct index *index, struct index *old)
{
	struct path_list added =
		paths_only_in(index->view, index->listing, old ? old->listing : NULL);

	index->blocks = xmalloc(sizeof(*index->blocks));
	*index->blocks = (struct block){ 1, old ? old->blocks : NULL, added.text.data };
	if (!old) {
		index->paths.items = added.paths.items;
		index->paths.count = added.paths.count;
		return;
	}
	struct path_list removed = paths_only_in(index->view, old->listing, index->listing);
	struct group rest = { .index = old, .end = old->paths.count };

	old->blocks->refs++;
	index->dropped = old->dropped + removed.paths.count + 1;
	index->paths.items = xmalloc((old->paths.count + added.paths.count) * sizeof(char *));
	for (size_t a = 0, r = 0; a < added.paths.count || r < removed.paths.count;) {
		bool adding = r == removed.paths.count ||
			      (a < added.paths.count &&
			       strcmp(added.paths.items[a], removed.paths.items[r]) < 0);
		const char *path = adding ? added.paths.items[a++] : removed.paths.items[r++];

		take_paths_before(index, &rest, path);
		if (adding)
			index->paths.items[index->paths.count++] = path;
		else
			rest.first++;
	}
	take_paths_before(index, &rest, NULL);
	free(added.paths.items);
	free(removed.paths.items);
	buffer_free(&removed.text);
}

static void blocks_unref(struct block *block)
{
	while (block && !--block->refs) {
		struct block *older = block->older;

		free(block->text);
		free(block);
		block = older;
	}
}

/* Copies the paths that are still in use into one block. */
static void compact(struct index *index)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < index->paths.count; i++)
		buffer_add(&text, index->paths.items[i], strlen(index->paths.items[i]) + 1);
	for (size_t i = 0, at = 0; i < index->paths.count; at += strlen(text.data + at) + 1)
		index->paths.items[i++] = text.data + at;
	blocks_unref(index->blocks);
	index->blocks = xmalloc(sizeof(*index->blocks));
	*index->blocks = (struct block){ .refs = 1, .text = text.data };
	index->dropped = 0;
}

void index_unref(struct index *index)
{
	if (!index || --index->refs)
		return;
	listing_unref(index->listing);
	blocks_unref(index->blocks);
	free(index->paths.items);
	free(index);
}

struct index *index_update(struct index **slot, const struct view *view, struct listing *listing)
{
	struct index *old = *slot;

	if (old && old->listing == listing)
		return old;
	struct index *index = *slot = xmalloc(sizeof(*index));

	*index = (struct index){ .refs = 1, .view = view, .listing = listing_ref(listing) };
	if (view->add_paths)
		derive(index, old);
	for (size_t i = 0; !view->add_paths && i < listing->count; i++)
		VECTOR_PUSH(&index->paths, listing->sandboxes[i]->id);
	index_unref(old);
	if (index->dropped > index->paths.count)
		compact(index);
	return index;
}

/* The paths that begin with @path and then @ending. The result holds no reference. */
static struct group narrow(struct index *index, const char *path, char ending)
{
	struct group all = { .index = index, .end = index->paths.count };
	struct buffer key = { 0 };

	if (!*path)
		return all;
	buffer_add_string(&key, path);
	buffer_add_char(&key, ending);
	struct group group = {
		.index = index,
		.first = search(&all, key.data, key.size, false),
		.end = search(&all, key.data, key.size, true),
		.prefix_length = key.size,
	};

	buffer_free(&key);
	return group;
}

bool index_has(struct index *index, const char *path, bool directory)
{
	struct group group = narrow(index, path, directory ? '/' : '\0');

	return group.first < group.end;
}

void group_copy(struct group *group, const struct group *from)
{
	from->index->refs++;
	group_release(group);
	*group = *from;
}

void group_set(struct group *group, struct index *index, const char *path)
{
	struct group found = narrow(index, path, '/');
	unsigned depth = *path != '\0';

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		depth++;
	found.of_sandboxes = depth == index->view->depth;
	/* A permanent directory's own path sorts before those in it. */
	if (found.first < found.end && !index->paths.items[found.first][found.prefix_length])
		found.first++;
	group_copy(group, &found);
}

void group_release(struct group *group)
{
	index_unref(group->index);
	*group = (struct group){ 0 };
}

bool group_next(const struct group *group, uint64_t *position, struct span *name)
{
	if (*position >= group->end - group->first)
		return false;
	name->data = group->index->paths.items[group->first + *position] + group->prefix_length;
	name->size = strcspn(name->data, "/");
	if (group->of_sandboxes)
		++*position;
	else
		*position = search(group, name->data, name->size + 1, true) - group->first;
	return true;
}

const char *group_id_at(const struct group *group, long place)
{
	if (place < 0 || (size_t)place >= group->end - group->first)
		return NULL;
	return group->index->paths.items[group->first + (size_t)place] + group->prefix_length;
}

long group_place_of(const struct group *group, const char *id)
{
	long place = (long)(search(group, id, strlen(id) + 1, false) - group->first);
	const char *there = group_id_at(group, place);

	return there && strcmp(there, id) == 0 ? place : -1;
}
