#include <stdio.h>

#include "cache/lru.h"
#include "support.h"

static const char *id_of(size_t number)
{
	static char id[24];

	snprintf(id, sizeof(id), "i%zu", number);
	return id;
}

static struct live_file *find(const struct shelf *shelf, size_t number)
{
	return shelf_find(shelf, LIVE_LOGS, id_of(number));
}

/* The shelf weighs memory by capacity, so none needs to be spent here. */
static void fill(struct shelf *shelf, size_t count, size_t size)
{
	shelf_init(shelf);
	for (size_t i = 0; i < count; i++) {
		struct live_file *file = shelf_use(shelf, LIVE_LOGS, id_of(i));
		struct buffer text = { 0 };

		buffer_add_string(&text, "line\n");
		file->content = content_new(&text);
		file->content->held.capacity = size;
		shelf_weigh(shelf, file);
	}
}

TEST(a_file_is_known_by_its_kind_and_id)
{
	struct shelf shelf;

	shelf_init(&shelf);
	struct live_file *file = shelf_use(&shelf, LIVE_DETAIL, "a");

	assert_null(file->content);
	assert_ptr_equal(shelf_use(&shelf, LIVE_DETAIL, "a"), file);
	assert_null(shelf_find(&shelf, LIVE_LOGS, "a"));
	assert_null(shelf_find(&shelf, LIVE_DETAIL, "b"));
	shelf_destroy(&shelf);
}

TEST(the_least_recently_used_go_until_the_rest_fits_but_not_while_being_fetched)
{
	struct shelf shelf;

	fill(&shelf, 100, SHELF_LIMIT / 50);
	shelf_use(&shelf, LIVE_LOGS, id_of(0));
	find(&shelf, 1)->freshness.busy = true;
	shelf_trim(&shelf);
	assert_true(shelf.cost <= SHELF_LIMIT);
	assert_int_equal(shelf.count, 49);
	for (size_t i = 0; i < 100; i++)
		assert_int_equal(find(&shelf, i) != NULL, i < 2 || i >= 53);
	shelf_destroy(&shelf);
}

TEST(the_most_recent_stay_whatever_their_size_and_a_dropped_one_frees_its_bytes)
{
	struct shelf shelf;

	fill(&shelf, SHELF_SPARED + 1, SHELF_LIMIT);
	struct content *opened = content_ref(find(&shelf, 0)->content);

	shelf_trim(&shelf);
	assert_int_equal(shelf.count, SHELF_SPARED);
	assert_false(content_read(opened, 0, &(struct span){ 0 }));
	content_unref(opened);
	shelf_destroy(&shelf);
}

TEST(files_without_content_count_against_the_limit_too)
{
	const size_t count = SHELF_LIMIT / 400;
	struct shelf shelf;

	shelf_init(&shelf);
	for (size_t i = 0; i < count; i++) {
		shelf_use(&shelf, LIVE_LOGS, id_of(i));
		shelf_trim(&shelf);
	}
	assert_null(find(&shelf, 0));
	assert_non_null(find(&shelf, count - 1));
	shelf_destroy(&shelf);
}

TEST(followed_logs_go_last_while_they_take_under_half)
{
	struct shelf shelf;

	fill(&shelf, 200, SHELF_LIMIT / 100);
	for (size_t i = 0; i < 60; i++)
		shelf_note_followed(&shelf, find(&shelf, i));
	shelf_trim(&shelf);
	assert_true(shelf.cost <= SHELF_LIMIT);
	for (size_t i = 0; i < 100; i++)
		assert_int_equal(find(&shelf, i) != NULL, i >= 11 && i < 60);
	shelf_destroy(&shelf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_file_is_known_by_its_kind_and_id),
		SEEDED(the_least_recently_used_go_until_the_rest_fits_but_not_while_being_fetched),
		SEEDED(the_most_recent_stay_whatever_their_size_and_a_dropped_one_frees_its_bytes),
		SEEDED(files_without_content_count_against_the_limit_too),
		SEEDED(followed_logs_go_last_while_they_take_under_half),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
