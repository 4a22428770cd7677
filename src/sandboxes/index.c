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
	return index->text ? index->text->held.data + index->offsets[place]
			   : index->listing->sandboxes[place]->id;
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

static void add_path(struct buffer *text, const char *path)
{
	buffer_add(text, path, strlen(path) + 1);
}

/* Lists the paths of the versions that @listing has and @other lacks. @other may be NULL. */
static struct path_list paths_only_in(const struct view *view, const struct listing *listing,
				      const struct listing *other)
{
	struct buffer text = { 0 };

	for (size_t i = 0; !other && i < COUNT_OF(view->permanent) && view->permanent[i]; i++)
		add_path(&text, view->permanent[i]);
	for (size_t i = 0, at = 0; i < listing->count; i++) {
		const struct sandbox *sandbox = listing->sandboxes[i];

		if (other && (at == other->count || other->sandboxes[at] != sandbox))
			at = listing_position(other, sandbox->id);
		if (other && at < other->count && other->sandboxes[at] == sandbox)
			at++;
		else
			view->add_paths(&text, sandbox);
	}
	return path_list_of(&text);
}

/* Returns the place of the first path in @group that does not sort before @key, or with @past the
 * first that sorts after it. Only @length bytes after the group's prefix are compared. */
static size_t search(const struct group *group, const char *key, size_t length, bool past)
{
	size_t low = group->first, high = group->end;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		int order =
			strncmp(path_at(group->index, middle) + group->prefix_length, key, length);

		if (order < 0 || (past && order == 0))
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

/* Moves the paths of @rest that sort before @path, or with NULL all, to the end of @index. */
static void take_paths_before(struct index *index, struct group *rest, const char *path)
{
	size_t stop = path ? search(rest, path, strlen(path) + 1, false) : rest->end;

	while (rest->first < stop)
		index->offsets[index->count++] = rest->index->offsets[rest->first++];
}

/* Parsing and sorting all of a large fleet's metadata takes seconds, so the paths are merged from
 * those of @old and from what has changed since. */
static void derive(struct index *index, struct index *old)
{
	struct path_list added = paths_only_in(index->view, index->listing, old->listing);
	struct path_list removed = paths_only_in(index->view, old->listing, index->listing);
	struct group rest = { .index = old, .end = old->count };
	size_t base = old->text->held.size;

	content_append(old->text, &added.text);
	index->text = content_ref(old->text);
	index->removed = old->removed + removed.paths.count;
	index->offsets = xmalloc((old->count + added.paths.count + 1) * sizeof(size_t));
	for (size_t a = 0, r = 0; a < added.paths.count || r < removed.paths.count;) {
		bool adding = r == removed.paths.count ||
			      (a < added.paths.count &&
			       strcmp(added.paths.items[a], removed.paths.items[r]) < 0);
		const char *path = adding ? added.paths.items[a++] : removed.paths.items[r++];

		take_paths_before(index, &rest, path);
		if (adding)
			index->offsets[index->count++] = base + (size_t)(path - added.text.data);
		else
			rest.first++;
	}
	take_paths_before(index, &rest, NULL);
	path_list_free(&added);
	path_list_free(&removed);
}

void index_unref(struct index *index)
{
	if (!index || --index->refs)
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
	struct index *index = *slot = xmalloc(sizeof(*index));

	*index = (struct index){ .refs = 1, .view = view, .listing = listing_ref(listing) };
	if (!view->add_paths)
		index->count = listing->count;
	else if (old && old->removed <= old->count)
		derive(index, old);
	else
		fill(index, paths_only_in(view, listing, NULL));
	index_unref(old);
	return index;
}

struct index *index_of_paths(struct buffer *paths)
{
	struct index *index = xmalloc(sizeof(*index));

	*index = (struct index){ .refs = 1, .view = &ungrouped };
	fill(index, path_list_of(paths));
	return index;
}

/* The paths that begin with @path and then @ending. The result holds no reference. */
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
	if (found.first < found.end && !path_at(index, found.first)[found.prefix_length])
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
	return path_at(group->index, group->first + (size_t)place) + group->prefix_length;
}

long group_place_of(const struct group *group, const char *id)
{
	long place = (long)(search(group, id, strlen(id) + 1, false) - group->first);
	const char *there = group_id_at(group, place);

	return there && strcmp(there, id) == 0 ? place : -1;
}
