#include "tree/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_print.h"
#include "tree/name.h"

struct index {
	unsigned refs;
	const struct view *view;
	uint64_t version;
	/* One of these two holds the bytes of the paths. */
	struct listing *listing;
	char *text;
	VECTOR(const char *) paths;
};

struct indexes {
	struct index *of_view[VIEW_COUNT];
};

static void add_step(struct buffer *out, const char *text)
{
	name_add(out, text);
	buffer_add_char(out, '/');
}

static void add_leaf(struct buffer *out, const char *group, const struct sandbox *sandbox)
{
	add_step(out, group);
	buffer_add(out, sandbox->id, strlen(sandbox->id) + 1);
}

static void add_by_state(struct buffer *out, const struct sandbox *sandbox)
{
	add_leaf(out, sandbox->state, sandbox);
}

static void add_by_template(struct buffer *out, const struct sandbox *sandbox)
{
	add_leaf(out, sandbox->template, sandbox);
}

static void add_by_metadata(struct buffer *out, const struct sandbox *sandbox)
{
	cJSON *metadata = sandbox_parse_metadata(sandbox);
	struct buffer value = { 0 };

	for (const cJSON *pair = metadata->child; pair; pair = pair->next) {
		buffer_cut(&value, 0);
		(cJSON_IsString(pair) ? json_print_bare : json_print_compact)(&value, pair);
		add_step(out, pair->string);
		add_leaf(out, value.data, sandbox);
	}
	buffer_free(&value);
	cJSON_Delete(metadata);
}

const struct view views[VIEW_COUNT] = {
	[VIEW_ALL] = { "sandboxes", .depth = 0 },
	{ "by-metadata", .depth = 2, .add_paths = add_by_metadata },
	{ "by-state", .depth = 1, .add_paths = add_by_state, .permanent = { "paused/", "running/" },
	  .of_running = "running" },
	{ "by-template", .depth = 1, .add_paths = add_by_template },
};

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void gather_paths(struct index *index, const struct listing *listing)
{
	const struct view *view = index->view;
	struct buffer text = { 0 };

	for (size_t i = 0; i < listing->count; i++)
		view->add_paths(&text, listing->sandboxes[i]);
	size_t size = text.size;

	index->text = buffer_take(&text);
	for (const char *path = index->text; path < index->text + size; path += strlen(path) + 1)
		VECTOR_PUSH(&index->paths, path);
	for (size_t i = 0; i < COUNT_OF(view->permanent) && view->permanent[i]; i++)
		VECTOR_PUSH(&index->paths, view->permanent[i]);
	VECTOR_SORT(&index->paths, compare_paths);
}

static void index_unref(struct index *index)
{
	if (!index || --index->refs)
		return;
	listing_unref(index->listing);
	free(index->text);
	free(index->paths.items);
	free(index);
}

struct indexes *indexes_new(void)
{
	return xzalloc(sizeof(struct indexes));
}

void indexes_free(struct indexes *indexes)
{
	for (size_t i = 0; i < VIEW_COUNT; i++)
		index_unref(indexes->of_view[i]);
	free(indexes);
}

struct index *indexes_get(struct indexes *indexes, const struct view *view, struct listing *listing)
{
	struct index **slot = &indexes->of_view[view - views];

	if (*slot && (*slot)->version == listing->version)
		return *slot;
	index_unref(*slot);
	struct index *index = *slot = xmalloc(sizeof(*index));

	*index = (struct index){ .refs = 1, .view = view, .version = listing->version };
	if (view->add_paths) {
		gather_paths(index, listing);
		return index;
	}
	index->listing = listing_ref(listing);
	for (size_t i = 0; i < listing->count; i++)
		VECTOR_PUSH(&index->paths, listing->sandboxes[i]->id);
	return index;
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
