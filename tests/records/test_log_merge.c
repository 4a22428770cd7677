#include <errno.h>

#include "base/timestamp.h"
#include "cache/freshness.h"
#include "records/log_merge.h"
#include "support.h"

#define WEEK_MICROS ((int64_t)7 * 24 * 3600 * 1000000)

struct entry {
	int64_t micros;
	size_t message;
};

/* A model of the log route, and a reader of it. */
struct world {
	VECTOR(struct entry) entries; /* oldest first */
	struct log_merge *merge;
	struct buffer read;
	time_t clock_error; /* of the reader, in seconds */
};

static struct world world_new(void)
{
	return (struct world){ .merge = log_merge_new() };
}

static void world_free(struct world *world)
{
	log_merge_free(world->merge);
	free(world->entries.items);
	buffer_free(&world->read);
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

static cJSON *serve(const struct world *world, bool forward, int64_t cursor)
{
	cJSON *page = cJSON_CreateArray();
	struct buffer time = { 0 };

	for (size_t i = 0, sent = 0; i < world->entries.count && sent < LOG_ENTRIES_PER_PAGE; i++) {
		struct entry entry =
			world->entries.items[forward ? i : world->entries.count - 1 - i];

		if (cursor != NO_CURSOR &&
		    (forward ? entry.micros < cursor * 1000 : entry.micros > cursor * 1000))
			continue;
		if (cursor != NO_CURSOR && llabs(entry.micros - cursor * 1000) > WEEK_MICROS)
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

static void begin(struct world *world)
{
	log_merge_begin(world->merge, timestamp_now());
}

static int take(struct world *world, const cJSON *page)
{
	struct timespec now = { .tv_sec = timestamp_now().tv_sec + world->clock_error };

	return log_merge_take_page(world->merge, page, now, &world->read);
}

/* Tells whether it was complete within @pages. */
static bool fetch(struct world *world, int pages)
{
	bool complete = false, forward;
	int64_t cursor;

	begin(world);
	while (!complete && pages--) {
		log_merge_next_page(world->merge, &forward, &cursor);
		cJSON *page = serve(world, forward, cursor);

		complete = take(world, page) == 0;
		cJSON_Delete(page);
	}
	return complete;
}

static void assert_read_all_from(struct world *world, size_t first)
{
	struct buffer expected = { 0 };

	for (size_t i = first; i < world->entries.count; i++) {
		timestamp_print(&expected, timestamp_from_micros(world->entries.items[i].micros),
				3);
		buffer_format(&expected, " INFO %zu\n", world->entries.items[i].message);
	}
	assert_int_equal(world->read.size, expected.size);
	assert_memory_equal(world->read.data, expected.data, expected.size);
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
		{ "'message':'m','fields':{'buildID':'b','pid':'1','teamID':'t','zone':'z'}",
		  "INFO m pid=1 zone=z buildID=b teamID=t" },
	};

	EACH (row, cases) {
		cJSON *page = json_format("[{'timestamp':'2026-08-21T12:00:01.25+02:00',%s},7]",
					  row->entry);
		char *expected = xformat("2026-08-21T10:00:01.250Z %s\n", row->line);
		struct world world = world_new();

		begin(&world);
		assert_int_equal(take(&world, page), 0);
		assert_text(&world.read, expected);
		free(expected);
		cJSON_Delete(page);
		world_free(&world);
	}
}

TEST(the_first_fetch_gives_the_newest_entries_oldest_first_or_nothing)
{
	struct world world = world_new();

	write_entries(&world, LOG_FIRST_ENTRIES + 1500);
	assert_false(fetch(&world, 2));
	assert_int_equal(world.read.size, 0);
	assert_true(fetch(&world, 12));
	assert_read_all_from(&world, 1500);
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
		assert_true(log_merge_size(world.merge) < 100000);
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

TEST(a_millisecond_with_more_than_a_page_does_not_stall_the_reader)
{
	struct entry entry = { an_hour_ago(), 0 };
	struct world world = world_new();

	VECTOR_PUSH(&world.entries, entry);
	assert_true(fetch(&world, 1));
	while (++entry.message < LOG_ENTRIES_PER_PAGE + 100)
		VECTOR_PUSH(&world.entries, entry);
	VECTOR_PUSH(&world.entries, ((struct entry){ entry.micros + 1000, 7777 }));
	assert_true(fetch(&world, 4));
	assert_contains(world.read.data, " 7777\n");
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

TEST(a_fetch_ends_even_if_the_server_ignores_the_cursor)
{
	struct world world = world_new();
	int pages = 1;

	write_entries(&world, LOG_ENTRIES_PER_PAGE);
	cJSON *page = serve(&world, false, NO_CURSOR);

	begin(&world);
	while (take(&world, page) == PENDING)
		assert_true(++pages <= 4);
	assert_read_all_from(&world, 0);
	cJSON_Delete(page);
	world_free(&world);
}

TEST(an_empty_page_that_should_overlap_the_last_is_an_error)
{
	struct world world = world_new();
	cJSON *empty = cJSON_CreateArray();

	for (int fetches = 0; fetches < 2; fetches++) {
		write_entries(&world, 2500);
		assert_false(fetch(&world, 1));
		assert_int_equal(take(&world, empty), EIO);
		assert_true(fetch(&world, 5));
		assert_read_all_from(&world, 0);
	}
	cJSON_Delete(empty);
	world_free(&world);
}

TEST(entries_from_before_the_first_line_are_never_appended_whatever_the_clock)
{
	struct world world = world_new();

	world.clock_error = -7200;
	write_entries(&world, LOG_FIRST_ENTRIES + 3000);
	assert_true(fetch(&world, 12));
	assert_true(fetch(&world, 20));
	assert_read_all_from(&world, 3000);
	world_free(&world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(an_entry_is_one_line),
		SEEDED(the_first_fetch_gives_the_newest_entries_oldest_first_or_nothing),
		SEEDED(a_growing_log_is_read_without_loss_or_repeats_though_fetches_break_off),
		SEEDED(an_entry_that_arrives_late_is_appended),
		SEEDED(a_millisecond_with_more_than_a_page_does_not_stall_the_reader),
		SEEDED(a_log_that_was_quiet_for_over_a_week_still_grows),
		SEEDED(an_empty_page_that_should_overlap_the_last_is_an_error),
		SEEDED(entries_from_before_the_first_line_are_never_appended_whatever_the_clock),
		SEEDED(a_fetch_ends_even_if_the_server_ignores_the_cursor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
