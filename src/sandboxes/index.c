#include "sandboxes/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct path_list {
	struct buffer text; /* the paths, each with its NUL */
	VECTOR(const char *) paths;
};

struct index {
	unsigned refs;
	const struct view *view;
	struct listing *listing;
	struct path_list list; /* where the paths are just IDs, they point into the listing */
};

const struct view ungrouped;

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Points .paths at those in .text. */
static void find_paths(struct path_list *list)
{
	for (size_t at = 0; at < list->text.size; at += strlen(list->text.data + at) + 1)
		VECTOR_PUSH(&list->paths, list->text.data + at);
}

static void path_list_free(struct path_list *list)
{
	buffer_free(&list->text);
	free(list->paths.items);
}

static void add_path(struct buffer *text, const char *path)
{
	buffer_add(text, path, strlen(path) + 1);
}

/* Lists the paths of the versions that @listing has and @other lacks. @other may be NULL. */
static struct path_list paths_only_in(const struct view *view, const struct listing *listing,
				      const struct listing *other)
{
	struct path_list list = { 0 };

	for (size_t i = 0; !other && i < COUNT_OF(view->permanent) && view->permanent[i]; i++)
		add_path(&list.text, view->permanent[i]);
	for (size_t i = 0, at = 0; i < listing->count; i++) {
		const struct sandbox *sandbox = listing->sandboxes[i];

		if (other && (at == other->count || other->sandboxes[at] != sandbox))
			at = listing_position(other, sandbox->id);
		if (other && at < other->count && other->sandboxes[at] == sandbox)
			at++;
		else
			view->add_paths(&list.text, sandbox);
	}
	find_paths(&list);
	VECTOR_SORT(&list.paths, compare_paths);
	return list;
}

/* Returns the place of the first path in @group that does not sort before @key, or with @past the
 * first that sorts after it. Only @length bytes after the group's prefix are compared. */
static size_t search(const struct group *group, const char *key, size_t length, bool past)
{
	size_t low = group->first, high = group->end;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		int order = strncmp(group->index->list.paths.items[middle] + group->prefix_length,
				    key, length);

		if (order < 0 || (past && order == 0))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns the paths of @index, in order. Parsing and sorting all of a large fleet's metadata takes
 * seconds, so they are merged from those of @old and from what has changed since. */
static struct path_list derive(const struct index *index, const struct index *old)
{
	struct path_list added = paths_only_in(index->view, index->listing, old->listing);
	struct path_list removed = paths_only_in(index->view, old->listing, index->listing);
	struct path_list list = { 0 };
	size_t a = 0, r = 0;

	for (size_t i = 0; i < old->list.paths.count; i++) {
		const char *path = old->list.paths.items[i];

		while (a < added.paths.count && strcmp(added.paths.items[a], path) < 0)
			add_path(&list.text, added.paths.items[a++]);
		if (r < removed.paths.count && strcmp(removed.paths.items[r], path) == 0)
			r++;
		else
			add_path(&list.text, path);
	}
	while (a < added.paths.count)
		add_path(&list.text, added.paths.items[a++]);
	path_list_free(&added);
	path_list_free(&removed);
	find_paths(&list);
	return list;
}

void index_unref(struct index *index)
{
	if (!index || --index->refs)
		return;
	listing_unref(index->listing);
	path_list_free(&index->list);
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
		index->list = old ? derive(index, old) : paths_only_in(view, listing, NULL);
	for (size_t i = 0; !view->add_paths && i < listing->count; i++)
		VECTOR_PUSH(&index->list.paths, listing->sandboxes[i]->id);
	index_unref(old);
	return index;
}

struct index *index_of_paths(struct buffer *paths)
{
	struct index *index = xmalloc(sizeof(*index));

	*index = (struct index){ .refs = 1, .view = &ungrouped, .list.text = *paths };
	find_paths(&index->list);
	VECTOR_SORT(&index->list.paths, compare_paths);
	return index;
}

/* The paths that begin with @path and then @ending. The result holds no reference. */
static struct group narrow(struct index *index, const char *path, char ending)
{
	struct group all = { .index = index, .end = index->list.paths.count };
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
	if (found.first < found.end && !index->list.paths.items[found.first][found.prefix_length])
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
	name->data =
		group->index->list.paths.items[group->first + *position] + group->prefix_length;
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
	return group->index->list.paths.items[group->first + (size_t)place] + group->prefix_length;
}

long group_place_of(const struct group *group, const char *id)
{
	long place = (long)(search(group, id, strlen(id) + 1, false) - group->first);
	const char *there = group_id_at(group, place);

	return there && strcmp(there, id) == 0 ? place : -1;
}
