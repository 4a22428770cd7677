#include "records/evictions.h"
#include "records/logs.h"
#include "support.h"

#define MIB ((size_t)1 << 20)
#define TAIL 100
#define GREP 200

static struct cache cache;
static struct pool pool;
static nanos now;

static bool admits(pid_t reader, const char *key, bool was_dropped)
{
	struct op op = { .pid = reader, .demand.now = now, .was_dropped = was_dropped };

	return evictions_admit(&op, &pool, &sandbox_log.resource, key);
}

static struct journal *read_log(pid_t reader, const char *key)
{
	struct op op = { .pid = reader, .demand.now = now };
	struct journal *journal = resource_use(&pool, &sandbox_log.resource, key);
	struct fault fault;

	journal->complete = true;
	journal->resource.memory = 46 * MIB;
	resource_weigh(&journal->resource);
	evictions_note_read(&op, journal);
	assert_true(journal_pool_make_room(&pool, &fault, now));
	return journal;
}

/* @reader opens twelve logs, of which eleven fit. So the first one is dropped. */
static void lose_first_of_twelve(pid_t reader)
{
	now = 1000 * SECOND;
	pool_init(&pool, &cache, JOURNAL_POOL_LIMIT, NULL);
	for (char key[] = "a"; key[0] <= 'l'; key[0]++)
		read_log(reader, key);
	assert_null(resource_find(&pool, &sandbox_log.resource, "a"));
}

TEST(only_who_lost_a_log_is_refused_and_only_while_the_others_are_in_use)
{
	lose_first_of_twelve(TAIL);

	assert_false(admits(TAIL, "a", true));
	assert_false(admits(TAIL, "a", false));
	assert_true(admits(TAIL, "b", false));
	assert_true(admits(GREP, "a", false));
	now += JOURNAL_FOLLOWED_FOR;
	assert_true(admits(TAIL, "a", false));
	pool_destroy(&pool);
}

TEST(an_open_log_that_a_search_has_pushed_out_is_fetched_again)
{
	lose_first_of_twelve(GREP);

	assert_true(admits(TAIL, "a", true));
	pool_destroy(&pool);
}

TEST(logs_that_another_reader_follows_are_not_pushed_out_in_turn)
{
	lose_first_of_twelve(GREP);
	for (char key[] = "b"; key[0] <= 'l'; key[0]++)
		lru_note_followed(&pool.lru, &read_log(GREP, key)->resource.item, now);

	assert_false(admits(TAIL, "a", true));
	assert_false(admits(TAIL, "a", false));
	pool_destroy(&pool);
}

TEST(a_log_that_another_reader_has_fetched_again_is_shared)
{
	lose_first_of_twelve(TAIL);
	assert_false(admits(TAIL, "a", true));
	read_log(GREP, "a");

	assert_true(admits(TAIL, "a", false));
	pool_destroy(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(only_who_lost_a_log_is_refused_and_only_while_the_others_are_in_use),
		SEEDED(an_open_log_that_a_search_has_pushed_out_is_fetched_again),
		SEEDED(logs_that_another_reader_follows_are_not_pushed_out_in_turn),
		SEEDED(a_log_that_another_reader_has_fetched_again_is_shared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
