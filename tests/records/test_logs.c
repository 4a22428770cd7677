#include <errno.h>

#include "base/timestamp.h"
#include "journals.h"
#include "records/logs.h"
#include "support.h"

#define PAGE 1000
#define WEEK_MICROS ((int64_t)7 * 24 * 3600 * 1000000)

struct entry {
	int64_t micros;
	size_t message;
};

/* A model of the log route, and a reader of it. */
struct world {
	VECTOR(struct entry) entries; /* oldest first */
	struct journal *journal;
	struct buffer *read;
	bool in_pass, reads_all;
	int64_t clock_error; /* of the reader */
};

static struct world world_new(void)
{
	struct journal *journal = test_journal_new(&sandbox_log);

	return (struct world){ .journal = journal, .read = &journal->resource.content->held };
}

static void world_free(struct world *world)
{
	test_journal_free(world->journal);
	free(world->entries.items);
}

static int64_t an_hour_ago(void)
{
	return (timestamp_now().tv_sec - 3600) * 1000000;
}

/* Entries share milliseconds, and some are equal in every way. */
static void write_entries(struct world *world, size_t count)
{
	static const int64_t pauses[] = { 0, 0, 1, 300, 1000, 20000 };
	struct entry entry = { an_hour_ago(), 0 };

	if (world->entries.count)
		entry = world->entries.items[world->entries.count - 1];
	while (count--) {
		entry.micros += pauses[random_below(COUNT_OF(pauses))];
		entry.message = random_below(3);
		VECTOR_PUSH(&world->entries, entry);
	}
}

static cJSON *serve(const struct world *world, const char *query)
{
	const char *given = strstr(query, "cursor=");
	int64_t cursor = given ? strtoll(given + strlen("cursor="), NULL, 10) : 0;
	bool forward = strstr(query, "direction=forward") != NULL;
	cJSON *page = cJSON_CreateArray();
	struct buffer time = { 0 };

	for (size_t i = 0, sent = 0; i < world->entries.count && sent < PAGE; i++) {
		struct entry entry =
			world->entries.items[forward ? i : world->entries.count - 1 - i];

		if (given &&
		    (forward ? entry.micros < cursor * 1000 : entry.micros > cursor * 1000))
			continue;
		if (given && llabs(entry.micros - cursor * 1000) > WEEK_MICROS)
			continue;
		buffer_cut(&time, 0);
		timestamp_print(&time, timestamp_from_micros(entry.micros), 6);
		cJSON_AddItemToArray(page, json_format("{'message':'%zu','timestamp':'%s'}",
						       entry.message, time.data));
		sent++;
	}
	buffer_free(&time);
	return page;
}

static int64_t now_of(const struct world *world)
{
	return timestamp_to_micros(timestamp_now()) + world->clock_error;
}

/* Hands over @entries as the next page, and deletes them. */
static int take(struct world *world, cJSON *entries)
{
	cJSON *body = cJSON_CreateObject();

	cJSON_AddItemToObject(body, "logs", entries);
	int answer =
		log_format.take_round(world->journal, &body, now_of(world), &(struct fault){ 0 });

	cJSON_Delete(body);
	world->in_pass = answer != 0;
	return answer;
}

/* Tells whether the pass was over within @pages. */
static bool fetch(struct world *world, int pages)
{
	char *queries[JOURNAL_WIDEST_ROUND];

	if (!world->in_pass)
		test_journal_begin(world->journal, world->reads_all, now_of(world));
	for (world->in_pass = true; world->in_pass && pages--; free(queries[0])) {
		assert_int_equal(log_format.plan_round(world->journal, queries), 1);
		assert_true(take(world, serve(world, queries[0])) <= 0);
	}
	return !world->in_pass;
}

static void assert_read_all_from(struct world *world, size_t first)
{
	struct buffer expected = { 0 };

	for (size_t i = first; i < world->entries.count; i++) {
		timestamp_print(&expected, timestamp_from_micros(world->entries.items[i].micros),
				3);
		buffer_format(&expected, " INFO %zu\n", world->entries.items[i].message);
	}
	assert_int_equal(world->read->size, expected.size);
	assert_memory_equal(world->read->data, expected.data, expected.size);
	buffer_free(&expected);
}

TEST(an_entry_is_one_line)
{
	static const struct {
		const char *entry, *line;
	} cases[] = {
		{ "'level':'warn','message':'a\\nb'", "WARN a\\nb" },
		{ "'level':'a b','message':{'k':1}", "INFO {\"k\":1}" },
		{ "'message':'m','fields':{'b':'x y','a':'x','c':'','d':1,'\\n':'\\t'}",
		  "INFO m \\n=\\t a=x b=\"x y\" c=\"\" d=1" },
		{ "'message':'m','fields':['x']", "INFO m" },
		{ "'message':'m','step':'2'", "INFO m step=2" },
		{ "'message':'m','fields':{'buildID':'b','pid':'1','teamID':'t','zone':'z'}",
		  "INFO m pid=1 zone=z buildID=b teamID=t" },
	};

	EACH (row, cases) {
		cJSON *page = json_format("[{'timestamp':'2026-08-21T12:00:01.25+02:00',%s},7]",
					  row->entry);
		char *expected = xformat("2026-08-21T10:00:01.250Z %s\n", row->line);
		struct world world = world_new();

		fetch(&world, 0);
		assert_int_equal(take(&world, page), 0);
		assert_text(world.read, expected);
		free(expected);
		world_free(&world);
	}
}

TEST(the_first_pass_gives_all_entries_and_the_next_is_one_page)
{
	struct world world = world_new();

	write_entries(&world, 11500);
	assert_true(fetch(&world, 12));
	assert_true(fetch(&world, 1));
	assert_read_all_from(&world, 0);
	assert_int_equal(world.journal->lines, 11500);
	world_free(&world);
}

TEST(a_growing_log_is_read_without_loss_or_repeats_though_fetches_break_off)
{
	static const size_t bursts[] = { 0, 1, 7, 499, 1000, 2100 };
	struct world world = world_new();

	assert_true(fetch(&world, 1));
	for (int round = 0; round < 24; round++) {
		write_entries(&world, bursts[random_below(COUNT_OF(bursts))]);
		if (random_below(2))
			fetch(&world, 1);
		assert_true(fetch(&world, 10));
		assert_read_all_from(&world, 0);
	}
	world_free(&world);
}

TEST(an_entry_that_arrives_late_is_appended)
{
	struct entry late = { an_hour_ago(), 1 }, prompt = { late.micros + 5000000, 2 };
	struct world world = world_new();

	VECTOR_PUSH(&world.entries, prompt);
	assert_true(fetch(&world, 1));
	world.entries.items[0] = late;
	VECTOR_PUSH(&world.entries, prompt);
	assert_true(fetch(&world, 1));

	world.entries.items[0] = prompt;
	world.entries.items[1] = late;
	assert_read_all_from(&world, 0);
	world_free(&world);
}

TEST(a_pass_that_reads_all_finds_an_entry_however_late)
{
	struct world world = world_new();

	write_entries(&world, 2500);
	assert_true(fetch(&world, 3));
	size_t size = world.read->size;

	world.entries.items[0].message = 7;
	world.reads_all = true;
	assert_true(fetch(&world, 3));
	assert_string_equal(strchr(world.read->data + size, ' '), " INFO 7\n");
	world_free(&world);
}

TEST(a_log_that_was_quiet_for_over_a_week_still_grows)
{
	struct world world = world_new();

	VECTOR_PUSH(&world.entries, ((struct entry){ an_hour_ago() - 2 * WEEK_MICROS, 1 }));
	assert_true(fetch(&world, 1));
	VECTOR_PUSH(&world.entries, ((struct entry){ an_hour_ago(), 2 }));
	assert_true(fetch(&world, 1));
	assert_read_all_from(&world, 0);
	world_free(&world);
}

TEST(an_empty_page_that_should_overlap_the_last_is_an_error)
{
	struct world world = world_new();

	for (int fetches = 0; fetches < 2; fetches++) {
		write_entries(&world, 2500);
		assert_false(fetch(&world, 1));
		assert_int_equal(take(&world, cJSON_CreateArray()), EIO);
		assert_true(fetch(&world, 5));
		assert_read_all_from(&world, 0);
	}
	world_free(&world);
}

TEST(entries_from_before_the_beginning_are_never_appended_whatever_the_clock)
{
	struct world world = world_new();

	world.clock_error = -2 * WEEK_MICROS;
	write_entries(&world, 3000);
	struct entry first = { world.entries.items[2999].micros + 1, 9 };

	world.journal->begins = first.micros;
	VECTOR_PUSH(&world.entries, first);
	write_entries(&world, 1500);
	assert_true(fetch(&world, 2));
	assert_true(fetch(&world, 2));
	assert_read_all_from(&world, 3000);
	world_free(&world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(an_entry_is_one_line),
		SEEDED(the_first_pass_gives_all_entries_and_the_next_is_one_page),
		SEEDED(a_growing_log_is_read_without_loss_or_repeats_though_fetches_break_off),
		SEEDED(an_entry_that_arrives_late_is_appended),
		SEEDED(a_pass_that_reads_all_finds_an_entry_however_late),
		SEEDED(a_log_that_was_quiet_for_over_a_week_still_grows),
		SEEDED(an_empty_page_that_should_overlap_the_last_is_an_error),
		SEEDED(entries_from_before_the_beginning_are_never_appended_whatever_the_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
