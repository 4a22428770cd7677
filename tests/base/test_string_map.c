#include "base/string_map.h"
#include "support.h"

/* Checks the order from both ends. Each key is one letter. */
static void assert_order(const struct string_map *map, const char *expected)
{
	size_t length = strlen(expected);
	const struct string_map_entry *forward = map->first;
	const struct string_map_entry *backward = map->last;

	assert_int_equal(string_map_count(map), length);
	for (size_t i = 0; i < length; i++) {
		assert_int_equal(forward->key[0], expected[i]);
		assert_int_equal(backward->key[0], expected[length - 1 - i]);
		forward = forward->next;
		backward = backward->previous;
	}
	assert_null(forward);
	assert_null(backward);
}

TEST(an_all_zero_map_is_empty)
{
	struct string_map map = { 0 };

	assert_null(string_map_find(&map, ""));
	assert_null(string_map_get(&map, "a"));
	assert_null(string_map_remove(&map, "a"));
	assert_order(&map, "");
}

TEST(a_key_is_copied_and_has_its_latest_value)
{
	struct string_map map = { 0 };
	char key[] = "a";
	int old, new;

	string_map_put(&map, key, &old);
	key[0] = 'b';
	string_map_put(&map, key, NULL);
	string_map_put(&map, "a", &new);
	assert_ptr_equal(string_map_get(&map, "a"), &new);
	assert_non_null(string_map_find(&map, "b"));
	assert_order(&map, "ab");
	assert_ptr_equal(string_map_remove(&map, map.first->key), &new);
	assert_null(string_map_find(&map, "a"));
	string_map_free(&map, NULL);
}

TEST(entries_keep_their_order_until_they_are_moved)
{
	struct string_map map = { 0 };

	string_map_move_first(&map, string_map_put(&map, "a", NULL));
	string_map_move_last(&map, map.first);
	string_map_put(&map, "b", NULL);
	string_map_put(&map, "c", NULL);
	assert_order(&map, "abc");
	string_map_move_first(&map, map.last);
	assert_order(&map, "cab");
	string_map_move_last(&map, string_map_find(&map, "a"));
	assert_order(&map, "cba");
	string_map_remove(&map, "b");
	assert_order(&map, "ca");
	string_map_free(&map, NULL);
	assert_order(&map, "");
}

static void count_release(void *value)
{
	int *releases = value;

	++*releases;
}

TEST(freeing_releases_each_value)
{
	struct string_map map = { 0 };
	int releases = 0;

	string_map_put(&map, "a", &releases);
	string_map_put(&map, "b", &releases);
	string_map_free(&map, count_release);
	assert_int_equal(releases, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(an_all_zero_map_is_empty),
		SEEDED(a_key_is_copied_and_has_its_latest_value),
		SEEDED(entries_keep_their_order_until_they_are_moved),
		SEEDED(freeing_releases_each_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
