#include <stdio.h>

#include "cache/lru.h"
#include "support.h"

#define LRU_LIMIT ((size_t)64 << 20)

static const char logs, detail;
static size_t released;

static void release(struct lru_item *item)
{
	(void)item;
	released++;
}

static const char *id_of(size_t number)
{
	static char id[24];

	snprintf(id, sizeof(id), "i%zu", number);
	return id;
}

static struct lru_item *find(const struct lru *lru, size_t number)
{
	return lru_find(lru, &logs, id_of(number));
}

static struct lru_item *use(struct lru *lru, size_t number)
{
	return lru_use(lru, &logs, id_of(number), sizeof(struct lru_item));
}

static void fill(struct lru *lru, size_t count, size_t size)
{
	lru_init(lru, LRU_LIMIT, release);
	for (size_t i = 0; i < count; i++)
		lru_weigh(lru, use(lru, i), size);
}

TEST(a_file_is_known_by_its_kind_and_id)
{
	struct lru lru;

	lru_init(&lru, LRU_LIMIT, release);
	struct lru_item *file = lru_use(&lru, &detail, "a", sizeof(struct lru_item));

	assert_ptr_equal(lru_use(&lru, &detail, "a", sizeof(struct lru_item)), file);
	assert_null(lru_find(&lru, &logs, "a"));
	assert_null(lru_find(&lru, &detail, "b"));
	lru_destroy(&lru);
}

TEST(the_least_recently_used_go_until_the_rest_fits_but_not_while_pinned)
{
	struct lru lru;

	fill(&lru, 100, LRU_LIMIT / 50);
	use(&lru, 0);
	find(&lru, 1)->pins++;
	lru_trim(&lru);
	assert_true(lru.cost <= LRU_LIMIT);
	assert_int_equal(lru.by_key.count, 49);
	for (size_t i = 0; i < 100; i++)
		assert_int_equal(find(&lru, i) != NULL, i < 2 || i >= 53);
	lru_destroy(&lru);
}

TEST(the_most_recent_stay_whatever_their_size_and_a_dropped_one_is_released)
{
	struct lru lru;

	fill(&lru, LRU_SPARED + 1, LRU_LIMIT);
	released = 0;
	lru_trim(&lru);
	assert_int_equal(lru.by_key.count, LRU_SPARED);
	assert_int_equal(released, 1);
	lru_destroy(&lru);
}

TEST(files_without_content_count_against_the_limit_too)
{
	const size_t count = LRU_LIMIT / 400;
	struct lru lru;

	lru_init(&lru, LRU_LIMIT, release);
	for (size_t i = 0; i < count; i++) {
		use(&lru, i);
		lru_trim(&lru);
	}
	assert_null(find(&lru, 0));
	assert_non_null(find(&lru, count - 1));
	lru_destroy(&lru);
}

TEST(followed_logs_go_last_while_they_take_under_half)
{
	struct lru lru;

	fill(&lru, 200, LRU_LIMIT / 100);
	for (size_t i = 0; i < 60; i++)
		lru_note_followed(&lru, find(&lru, i), SECOND);
	lru_trim(&lru);
	assert_true(lru.cost <= LRU_LIMIT);
	for (size_t i = 0; i < 100; i++)
		assert_int_equal(find(&lru, i) != NULL, i >= 11 && i < 60);
	lru_destroy(&lru);
}

TEST(a_small_file_outlasts_large_ones_that_were_used_later)
{
	struct lru lru;

	fill(&lru, 100, LRU_LIMIT / 50);
	lru_weigh(&lru, find(&lru, 0), 1000);
	lru_trim(&lru);
	assert_true(lru.cost <= LRU_LIMIT);
	assert_non_null(find(&lru, 0));
	assert_null(find(&lru, 1));
	lru_destroy(&lru);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_file_is_known_by_its_kind_and_id),
		SEEDED(the_least_recently_used_go_until_the_rest_fits_but_not_while_pinned),
		SEEDED(the_most_recent_stay_whatever_their_size_and_a_dropped_one_is_released),
		SEEDED(files_without_content_count_against_the_limit_too),
		SEEDED(a_small_file_outlasts_large_ones_that_were_used_later),
		SEEDED(followed_logs_go_last_while_they_take_under_half),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
