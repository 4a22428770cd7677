#include <errno.h>

#include "records/journal.h"
#include "support.h"

#define MIB ((size_t)1 << 20)

static struct config config = { .since = FOREVER };
static struct e2b api;
static struct cache cache = { .config = &config, .api = &api };

static void begin_pass(struct journal *journal, int64_t now)
{
	(void)journal, (void)now;
}

/* The tests hand over the replies themselves. */
static size_t plan_round(const struct journal *journal, char *queries[JOURNAL_WIDEST_ROUND])
{
	(void)journal, (void)queries;
	return 0;
}

/* Each pass is one round, whose body says how much the journal grows. */
static int take_round(struct journal *journal, cJSON *const bodies[], int64_t now,
		      struct fault *fault)
{
	(void)now, (void)fault;
	journal->lines += (size_t)cJSON_GetArrayItem(bodies[0], 0)->valueint;
	journal->waiting += (size_t)cJSON_GetArrayItem(bodies[0], 1)->valueint;
	journal->state_memory = journal->waiting;
	return 0;
}

static void release(void *state)
{
	(void)state;
}

static const struct journal_format format = {
	1, "head\n", begin_pass, plan_round, take_round, release,
};
static const struct journal_type type = { JOURNAL_RESOURCE(NULL), .format = &format };

/* A fetch that begins at @now and takes a second. */
static int fetch(struct journal *journal, size_t lines, size_t bytes, nanos now)
{
	struct reply reply = { .body = cJSON_CreateIntArray((int[]){ (int)lines, (int)bytes }, 2) };

	journal->resource.item.pins++;
	freshness_begin(journal->resource.freshness, now);
	journal_ask(&journal->resource, now);
	journal->pages = journal->missing = 1;
	int answer = journal_take(&journal->resource, &reply, 0, now + SECOND);

	freshness_cancel(journal->resource.freshness);
	journal->resource.item.pins--;
	resource_weigh(&journal->resource);
	if (answer)
		assert_contains(reply.fault.message, "since");
	return answer;
}

TEST(a_journal_past_a_limit_is_refused_for_a_while_and_keeps_nothing)
{
	static const struct {
		size_t lines, bytes;
		int answer;
	} cases[] = { { 1000000, 256 * MIB - 5, 0 },
		      { 1000001, 0, EFBIG },
		      { 1, 256 * MIB, EFBIG } };

	EACH (row, cases) {
		struct pool pool;

		pool_init(&pool, &cache, JOURNAL_POOL_LIMIT, NULL);
		struct journal *journal = resource_use(&pool, &type.resource, "a");

		assert_int_equal(fetch(journal, row->lines, row->bytes, SECOND), row->answer);
		assert_int_equal(pool.lru.cost < MIB, row->answer != 0);
		assert_int_equal(fetch(journal, 0, 0, 5 * SECOND), row->answer);
		assert_int_equal(fetch(journal, 0, 0, 20 * SECOND), 0);
		pool_destroy(&pool);
	}
}

TEST(a_journal_that_grows_past_the_limit_is_read_anew_and_its_readers_fail)
{
	struct pool pool;

	pool_init(&pool, &cache, JOURNAL_POOL_LIMIT, NULL);
	struct journal *journal = resource_use(&pool, &type.resource, "a");

	assert_int_equal(fetch(journal, 1000000, 0, SECOND), 0);
	struct content *opened = content_ref(journal->resource.content);

	freshness_begin(journal->resource.freshness, SECOND);
	freshness_succeed(journal->resource.freshness, 2 * SECOND);
	assert_int_equal(fetch(journal, 1, 0, 5 * SECOND), 0);
	assert_true(freshness_fetched(journal->resource.freshness) == LONG_AGO);
	assert_false(content_read(opened, 0, &(struct span){ 0 }));
	assert_int_equal(fetch(journal, 7, 0, 6 * SECOND), 0);
	assert_true(journal->reads_all && journal->lines == 7);
	content_unref(opened);
	pool_destroy(&pool);
}

TEST(journals_together_never_keep_more_than_the_limit)
{
	struct pool pool;

	pool_init(&pool, &cache, JOURNAL_POOL_LIMIT, NULL);
	for (char key[] = "a"; *key <= 'c'; ++*key)
		assert_int_equal(
			fetch(resource_use(&pool, &type.resource, key), 1, 200 * MIB, SECOND), 0);
	assert_null(resource_find(&pool, &type.resource, "a"));

	/* Those that are being fetched cannot make room. */
	for (char key[] = "b"; *key <= 'c'; ++*key)
		((struct lru_item *)resource_find(&pool, &type.resource, key))->pins++;
	assert_int_equal(fetch(resource_use(&pool, &type.resource, "d"), 1, 200 * MIB, SECOND),
			 ENOMEM);
	assert_in_range(pool.lru.cost, 400 * MIB, 401 * MIB);
	pool_destroy(&pool);
}

TEST(all_is_read_again_after_a_minute_for_each_page)
{
	static const struct {
		nanos second;
		bool reads_all;
	} passes[] = { { 1, true }, { 3, false }, { 61, false }, { 63, true }, { 65, false } };
	struct pool pool;

	pool_init(&pool, &cache, JOURNAL_POOL_LIMIT, NULL);
	struct journal *journal = resource_use(&pool, &type.resource, "a");

	EACH (pass, passes) {
		assert_int_equal(fetch(journal, 0, 0, pass->second * SECOND), 0);
		assert_int_equal(journal->reads_all, pass->reads_all);
	}
	pool_destroy(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_journal_past_a_limit_is_refused_for_a_while_and_keeps_nothing),
		SEEDED(a_journal_that_grows_past_the_limit_is_read_anew_and_its_readers_fail),
		SEEDED(journals_together_never_keep_more_than_the_limit),
		SEEDED(all_is_read_again_after_a_minute_for_each_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
