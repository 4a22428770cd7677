#include "base/map.h"
#include "support.h"

static bool is_same(const void *item, const void *key)
{
	return item == key;
}

TEST(an_all_zero_map_is_empty)
{
	struct map map = { 0 };

	map_remove(&map, 1, &map);
	assert_null(map_find(&map, 1, NULL, NULL));
	assert_null(map_next(&map, &(size_t){ 0 }));
}

TEST(hashes_are_the_same_in_every_run)
{
	/* FNV-1a's published vectors. */
	assert_int_equal(hash_string(""), 0xCBF29CE484222325);
	assert_int_equal(hash_string("foobar"), 0x85944171F73967E8);
	assert_int_equal(hash_append(hash_string("foo"), "bar!", 3), hash_string("foobar"));
}

#define ITEMS 300

/* Each item is its own flag of whether it should be there. */
static void check_against(const struct map *map, bool *present, size_t hashes)
{
	size_t count = 0, visits[ITEMS] = { 0 };
	const bool *item;

	MAP_FOREACH (item, map)
		visits[item - present]++;
	for (size_t i = 0; i < ITEMS; i++) {
		assert_ptr_equal(
			map_find(map, i % hashes, hashes < ITEMS ? is_same : NULL, &present[i]),
			present[i] ? &present[i] : NULL);
		assert_int_equal(visits[i], present[i]);
		count += present[i];
	}
	assert_int_equal(map->count, count);
}

TEST(it_holds_what_was_added_and_not_removed_however_hashes_collide)
{
	static const size_t distinct_hashes[] = { 1, 7, 100, ITEMS };

	EACH (hashes, distinct_hashes) {
		bool present[ITEMS] = { 0 };
		struct map map = { 0 };

		for (int step = 0; step < 3000; step++) {
			size_t i = random_below(ITEMS);

			map_remove(&map, i % *hashes, &present[i]);
			present[i] = random_below(3);
			if (present[i])
				map_add(&map, i % *hashes, &present[i]);
			if (step % 50 == 0)
				check_against(&map, present, *hashes);
		}
		map_free(&map);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(an_all_zero_map_is_empty),
		SEEDED(hashes_are_the_same_in_every_run),
		SEEDED(it_holds_what_was_added_and_not_removed_however_hashes_collide),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
