#include <stdlib.h>

#include "sandboxes.h"
#include "sandboxes/views.h"

/* The keys sort around '/', which parts the steps of a path. */
static void stock(struct store *store)
{
	static const char *const rows[] = {
		"{'sandboxID':'ab','alias':'t','metadata':{'k':'v','k-':'','k0':null}}",
		"{'sandboxID':'a','alias':'t/u','metadata':{'k':'v','k/':'..'}}",
		"{'sandboxID':'b','state':'odd','metadata':{'k':'v.w'}}",
	};

	open_store(store, STATES_ALL);
	EACH (row, rows)
		commit_row(store, json(*row), 1);
}

#define VIEW_COUNT 4

struct indexes {
	struct index *of_view[VIEW_COUNT];
};

static struct indexes *indexes_new(void)
{
	return xzalloc(sizeof(struct indexes));
}

static void indexes_free(struct indexes *indexes)
{
	for (size_t i = 0; i < VIEW_COUNT; i++)
		index_unref(indexes->of_view[i]);
	free(indexes);
}

static struct index *index_of(struct indexes *indexes, const char *name, const struct store *store)
{
	size_t i = 0;

	while (strcmp(view_rows[i].name, name) != 0)
		i++;
	return index_update(&indexes->of_view[i], view_rows[i].data, store->shown);
}

static void assert_names(const struct group *group, const char *expected)
{
	struct buffer names = { 0 };
	struct span name;

	for (uint64_t position = 0; group_next(group, &position, &name);)
		add_word(&names, name.data, name.size);
	assert_text(&names, expected);
}

TEST(a_directory_lists_each_name_once)
{
	static const struct {
		const char *view, *path, *names;
		bool of_sandboxes;
	} cases[] = {
		{ "sandboxes", "", "a ab b", true },
		{ "by-state", "", "odd paused running", false },
		{ "by-state", "running", "a ab", true },
		{ "by-state", "paused", "", true },
		{ "by-template", "", "% t%2Fu t", false },
		{ "by-template", "t", "ab", true },
		{ "by-metadata", "", "k%2F k- k k0", false },
		{ "by-metadata", "k", "v.w v", false },
		{ "by-metadata", "k/v", "a ab", true },
		{ "by-metadata", "k%2F", "%2E%2E", false },
		{ "by-metadata", "k0", "null", false },
		{ "by-metadata", "absent", "", false },
	};
	struct store store;

	stock(&store);
	EACH (row, cases) {
		struct indexes *indexes = indexes_new();
		struct group group = { 0 };

		group_set(&group, index_of(indexes, row->view, &store), row->path);
		assert_names(&group, row->names);
		assert_int_equal(group.of_sandboxes, row->of_sandboxes);
		group_release(&group);
		indexes_free(indexes);
	}
	store_destroy(&store);
}

TEST(a_path_is_found_only_whole_and_as_what_it_is)
{
	struct indexes *indexes = indexes_new();
	struct store store;

	stock(&store);
	struct index *index = index_of(indexes, "by-state", &store);

	assert_true(index_has(index, "paused", true));
	assert_false(index_has(index, "run", true));
	assert_false(index_has(index, "running", false));
	assert_true(index_has(index, "running/a", false));
	assert_false(index_has(index, "running/a", true));
	assert_false(index_has(index, "running/b", false));
	indexes_free(indexes);
	store_destroy(&store);
}

TEST(places_count_from_the_start_of_a_directory)
{
	struct indexes *indexes = indexes_new();
	struct group group = { 0 };
	struct store store;

	stock(&store);
	group_set(&group, index_of(indexes, "by-state", &store), "running");
	assert_int_equal(group_place_of(&group, "ab"), 1);
	assert_int_equal(group_place_of(&group, "aa"), -1);
	assert_string_equal(group_id_at(&group, 0), "a");
	assert_null(group_id_at(&group, -1));
	assert_null(group_id_at(&group, 2));
	group_release(&group);
	indexes_free(indexes);
	store_destroy(&store);
}

TEST(an_open_directory_keeps_its_names_when_the_fleet_changes)
{
	struct group opened = { 0 }, later = { 0 };
	struct indexes *indexes = indexes_new();
	struct store store;

	stock(&store);
	group_set(&opened, index_of(indexes, "sandboxes", &store), "");
	assert_ptr_equal(index_of(indexes, "sandboxes", &store), opened.index);
	commit_absence(&store, "ab", 2);
	group_set(&later, index_of(indexes, "sandboxes", &store), "");
	indexes_free(indexes);
	store_destroy(&store);
	assert_names(&opened, "a ab b");
	assert_names(&later, "a b");
	group_release(&opened);
	group_release(&later);
}

static char *all_paths(struct index *index, const char *path)
{
	struct buffer text = { 0 };
	struct group group = { 0 };
	struct span name;

	group_set(&group, index, path);
	for (uint64_t position = 0; group_next(&group, &position, &name);) {
		char *child =
			xformat("%s%s%.*s", path, *path ? "/" : "", (int)name.size, name.data);
		char *inside = group.of_sandboxes ? NULL : all_paths(index, child);

		buffer_format(&text, "%s %s", child, inside ? inside : "");
		free(inside);
		free(child);
	}
	group_release(&group);
	return buffer_take(&text);
}

TEST(an_index_that_follows_changes_equals_one_that_is_made_afresh)
{
	struct indexes *following = indexes_new();
	struct store store;

	open_store(&store, STATES_ALL);
	for (nanos step = 1; step < 1500; step++) {
		char id[] = { (char)('a' + random_below(12)), '\0' };

		if (random_below(3))
			commit_row(&store,
				   json_format("{'sandboxID':'%s','state':'%s','alias':'t%zu','"
					       "metadata':{'k%zu':'v%zu','z':''}}",
					       id, random_below(2) ? "running" : "paused",
					       random_below(3), random_below(3), random_below(3)),
				   step);
		else
			commit_absence(&store, id, step);
		struct indexes *fresh = indexes_new();
		const char *view = view_rows[random_below(VIEW_COUNT)].name;
		char *expected = all_paths(index_of(fresh, view, &store), "");
		char *got = all_paths(index_of(following, view, &store), "");

		assert_string_equal(got, expected);
		free(expected);
		free(got);
		indexes_free(fresh);
	}
	indexes_free(following);
	store_destroy(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_directory_lists_each_name_once),
		SEEDED(a_path_is_found_only_whole_and_as_what_it_is),
		SEEDED(places_count_from_the_start_of_a_directory),
		SEEDED(an_open_directory_keeps_its_names_when_the_fleet_changes),
		SEEDED(an_index_that_follows_changes_equals_one_that_is_made_afresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
