#include "sandboxes/index.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* Paths in sorted order, with the text that they point into. */
struct path_list {
	struct buffer text; /* the paths, each with its NUL */
	VECTOR(const char *) paths;
};

struct index {
	unsigned refs;
	const struct view *view;
	struct listing *listing;
	size_t count;
	/* The paths' bytes, which later indexes share and append to. It is NULL where the paths are
	 * just the listing's IDs. */
	struct content *text;
	size_t *offsets; /* of each path in .text, in order */
	size_t removed;	 /* how many paths in .text are no longer used */
};

const struct view ungrouped;

static const char *path_at(const struct index *index, size_t place)
{
	if (!index->text)
		return index->listing->sandboxes[place]->id;
	return index->text->held.data + index->offsets[place];
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Takes over @text, and sorts the paths in it. */
static struct path_list path_list_of(struct buffer *text)
{
	struct path_list list = { .text = *text };

	for (size_t at = 0; at < text->size; at += strlen(text->data + at) + 1)
		VECTOR_PUSH(&list.paths, text->data + at);
	VECTOR_SORT(&list.paths, compare_paths);
	return list;
}

static void path_list_free(struct path_list *list)
{
	buffer_free(&list->text);
	free(list->paths.items);
}

static struct path_list all_paths(const struct view *view, const struct listing *listing)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(view->permanent); i++)
		if (view->permanent[i])
			buffer_add(&text, view->permanent[i], strlen(view->permanent[i]) + 1);
	for (size_t i = 0; i < listing->count; i++)
		view->add_paths(&text, listing->sandboxes[i]);
	return path_list_of(&text);
}

static bool has_version_at(const struct listing *listing, size_t place,
			   const struct sandbox *version)
{
	return place < listing->count && listing->sandboxes[place] == version;
}

/* Lists the paths of the versions that @listing has and @other lacks. The two are mostly the same,
 * so a version is searched for only if it is not at the place after the last one. */
static struct path_list paths_only_in(const struct view *view, const struct listing *listing,
				      const struct listing *other)
{
	struct buffer text = { 0 };
	size_t place = 0;

	for (size_t i = 0; i < listing->count; i++) {
		const struct sandbox *sandbox = listing->sandboxes[i];

		if (!has_version_at(other, place, sandbox))
			place = listing_position(other, sandbox->id);
		if (has_version_at(other, place, sandbox))
			place++;
		else
			view->add_paths(&text, sandbox);
	}
	return path_list_of(&text);
}

enum bound {
	FIRST_MATCH,  /* the first path that does not sort before the key */
	PAST_MATCHES, /* the first path that sorts after it */
};

/* Returns the place of @bound in @group. Only @length bytes after the group's prefix
 * are compared. */
static size_t search(const struct group *group, const char *key, size_t length, enum bound bound)
{
	size_t low = group->first, high = group->end;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const char *name = path_at(group->index, middle) + group->prefix_length;
		int order = strncmp(name, key, length);
		bool is_before_bound = bound == PAST_MATCHES ? order <= 0 : order < 0;

		if (is_before_bound)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Gives @index the paths of @list, and a text of its own. */
static void fill(struct index *index, struct path_list list)
{
	index->count = list.paths.count;
	index->offsets = xmalloc((index->count + 1) * sizeof(size_t));
	for (size_t i = 0; i < index->count; i++)
		index->offsets[i] = (size_t)(list.paths.items[i] - list.text.data);
	index->text = content_new(&list.text);
	path_list_free(&list);
}

/* A new index is made by going through the paths of an old one, and through those that are added
 * and removed, all in the same order. */
struct merge {
	struct index *index;
	struct group rest; /* the old paths that have yet to be copied */
	struct path_list added, removed;
	size_t next_added, next_removed;
	size_t added_at; /* where the text of .added begins in that of the index */
};

static void copy_up_to(struct merge *merge, size_t end)
{
	struct index *index = merge->index;
	struct group *rest = &merge->rest;

	for (; rest->first < end; rest->first++)
		index->offsets[index->count++] = rest->index->offsets[rest->first];
}

static void copy_paths_before(struct merge *merge, const char *path)
{
	copy_up_to(merge, search(&merge->rest, path, strlen(path) + 1, FIRST_MATCH));
}

/* Lends the path at @place, or gives NULL past the end. */
static const char *path_in(const struct path_list *list, size_t place)
{
	return place < list->paths.count ? list->paths.items[place] : NULL;
}

static void merge_added(struct merge *merge, const char *path)
{
	struct index *index = merge->index;

	copy_paths_before(merge, path);
	index->offsets[index->count++] = merge->added_at + (size_t)(path - merge->added.text.data);
	merge->next_added++;
}

static void merge_removed(struct merge *merge, const char *path)
{
	copy_paths_before(merge, path);
	assert(merge->rest.first < merge->rest.end); /* the old index has the path */
	merge->rest.first++;
	merge->next_removed++;
}

/* Takes the change whose path sorts first. Returns false if none is left. */
static bool merge_next(struct merge *merge)
{
	const char *added = path_in(&merge->added, merge->next_added);
	const char *removed = path_in(&merge->removed, merge->next_removed);

	if (!added && !removed)
		return false;

	bool adds_first = added && (!removed || strcmp(added, removed) < 0);

	if (adds_first)
		merge_added(merge, added);
	else
		merge_removed(merge, removed);
	return true;
}

/* Parsing and sorting all of a large fleet's metadata takes seconds, so the paths are merged from
 * those of @old and from what has changed since. */
static void derive(struct index *index, struct index *old)
{
	struct merge merge = {
		.index = index,
		.rest = { .index = old, .end = old->count },
		.added = paths_only_in(index->view, index->listing, old->listing),
		.removed = paths_only_in(index->view, old->listing, index->listing),
		.added_at = old->text->held.size,
	};

	content_append(old->text, &merge.added.text);
	index->text = content_ref(old->text);
	index->removed = old->removed + merge.removed.paths.count;
	index->offsets = xmalloc((old->count + merge.added.paths.count + 1) * sizeof(size_t));
	while (merge_next(&merge))
		continue;
	copy_up_to(&merge, old->count);
	path_list_free(&merge.added);
	path_list_free(&merge.removed);
}

void index_unref(struct index *index)
{
	if (!index)
		return;
	index->refs--;
	if (index->refs)
		return;
	listing_unref(index->listing);
	content_unref(index->text);
	free(index->offsets);
	free(index);
}

/* Once the text holds more removed paths than used ones, the index is made anew. */
struct index *index_update(struct index **slot, const struct view *view, struct listing *listing)
{
	struct index *old = *slot;

	if (old && old->listing == listing)
		return old;

	struct index *index = xmalloc(sizeof(*index));

	*index = (struct index){ .refs = 1, .view = view, .listing = listing_ref(listing) };
	if (!view->add_paths)
		index->count = listing->count;
	else if (old && old->removed <= old->count)
		derive(index, old);
	else
		fill(index, all_paths(view, listing));
	index_unref(old);
	*slot = index;
	return index;
}

struct index *index_of_paths(struct buffer *paths)
{
	struct index *index = xmalloc(sizeof(*index));

	*index = (struct index){ .refs = 1, .view = &ungrouped };
	fill(index, path_list_of(paths));
	return index;
}

/* Returns the paths that begin with @path and then @ending. The result holds no reference. */
static struct group narrow(struct index *index, const char *path, char ending)
{
	struct group all = { .index = index, .end = index->count };
	struct buffer key = { 0 };

	if (!*path)
		return all;
	buffer_add_string(&key, path);
	buffer_add_char(&key, ending);

	struct group group = {
		.index = index,
		.first = search(&all, key.data, key.size, FIRST_MATCH),
		.end = search(&all, key.data, key.size, PAST_MATCHES),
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

bool view_has_sandboxes_at(const struct view *view, const char *path)
{
	unsigned depth = *path ? 1 : 0;

	for (const char *at = path; *at; at++)
		if (*at == '/')
			depth++;
	return depth == view->depth;
}

/* A permanent directory has a path of its own, which sorts before those in it. */
static bool begins_with_own_path(const struct group *group)
{
	if (group->first == group->end)
		return false;
	return path_at(group->index, group->first)[group->prefix_length] == '\0';
}

void group_set(struct group *group, struct index *index, const char *path)
{
	struct group found = narrow(index, path, '/');

	found.of_sandboxes = view_has_sandboxes_at(index->view, path);
	if (begins_with_own_path(&found))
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
	name->data = path_at(group->index, group->first + *position) + group->prefix_length;
	name->size = strcspn(name->data, "/");
	/* A directory has many paths, so the next name comes after all of them. */
	if (group->of_sandboxes)
		*position += 1;
	else
		*position = search(group, name->data, name->size + 1, PAST_MATCHES) - group->first;
	return true;
}

const char *group_id_at(const struct group *group, long place)
{
	if (place < 0 || (size_t)place >= group->end - group->first)
		return NULL;
	return path_at(group->index, group->first + (size_t)place) + group->prefix_length;
}

long group_place_of(const struct group *group, const char *id)
{
	long place = (long)(search(group, id, strlen(id) + 1, FIRST_MATCH) - group->first);
	const char *there = group_id_at(group, place);

	if (!there || strcmp(there, id) != 0)
		return -1;
	return place;
}
