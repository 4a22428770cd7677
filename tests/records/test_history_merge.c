#include <errno.h>

#include "base/timestamp.h"
#include "cache/freshness.h"
#include "records/history_line.h"
#include "records/history_merge.h"
#include "support.h"

#define MICROS 1000000

struct event {
	int64_t micros;
	size_t number;
};

/* A model of the events route, and a reader of it. */
struct world {
	VECTOR(struct event) events; /* oldest first */
	int64_t now;
	size_t pouring; /* at most this many events come before each request is answered */
	size_t requests;
	struct history_merge *merge;
	struct buffer read;
};

static struct world world_new(void)
{
	return (struct world){ .now = (int64_t)1800000000 * MICROS, .merge = history_merge_new() };
}

static void world_free(struct world *world)
{
	history_merge_free(world->merge);
	free(world->events.items);
	buffer_free(&world->read);
}

static void insert(struct world *world, int64_t micros)
{
	struct event event = { micros, world->events.count };
	size_t at = world->events.count;

	VECTOR_PUSH(&world->events, event);
	for (; at && world->events.items[at - 1].micros > micros; at--)
		world->events.items[at] = world->events.items[at - 1];
	world->events.items[at] = event;
}

/* Half of them have the time of the one before. */
static void happen(struct world *world, size_t count, int64_t pause)
{
	while (count--)
		insert(world, world->now += (int64_t)random_below(2) * pause);
}

static cJSON *serve(struct world *world, size_t offset)
{
	cJSON *page = cJSON_CreateArray();
	struct buffer time = { 0 };

	happen(world, random_below(world->pouring + 1), 100);
	world->requests++;
	for (size_t i = offset; i < MIN(offset + EVENTS_PER_PAGE, world->events.count); i++) {
		struct event event = world->events.items[world->events.count - 1 - i];

		buffer_cut(&time, 0);
		timestamp_print(&time, timestamp_from_micros(event.micros), 6);
		cJSON_AddItemToArray(page,
				     json_format("{'id':'%zu','sandboxId':'%zu','timestamp':'%s'}",
						 event.number, event.number, time.data));
	}
	buffer_free(&time);
	return page;
}

/* The requests in flight are answered in any order. It breaks off after @most of them. */
static int fetch(struct world *world, size_t most)
{
	size_t asked[12] = { 0 }, count = 0;
	int answer = PENDING;

	world->requests = 0;
	history_merge_begin(world->merge);
	while (answer == PENDING && most--) {
		for (size_t offset; history_merge_next_page(world->merge, &offset);) {
			assert_true(count < COUNT_OF(asked));
			asked[count++] = offset;
		}
		assert_true(count > 0);
		size_t *chosen = &asked[random_below(count)];
		cJSON *events = serve(world, *chosen);
		struct history_page page = { events, *chosen,
					     .now = timestamp_from_micros(world->now) };

		*chosen = asked[--count];
		answer = history_merge_take_page(world->merge, &page, &world->read);
		cJSON_Delete(events);
	}
	return answer;
}

/* The lines are those of the events from number @first to the last, in that order. */
static void assert_read_all_from(const struct world *world, size_t first)
{
	for (const char *line = world->read.data; line && *line; line = strchr(line, '\n') + 1)
		assert_int_equal(strtoul(strchr(line, '\t'), NULL, 10), first++);
	assert_int_equal(first, world->events.count);
}

static size_t first_number(const struct world *world)
{
	return strtoul(strchr(world->read.data, '\t'), NULL, 10);
}

TEST(an_event_is_one_line_of_ten_cells)
{
	static const struct {
		const char *event, *line;
	} cases[] = {
		{ "'type':'sandbox.lifecycle.killed','sandboxId':'a','sandboxTemplateId':'t',"
		  "'eventData':{'kill_reason':'timeout','sandbox_metadata':{'k':'v\\t'},"
		  "'execution':{'execution_time':300400,'memory_mb':512,'vcpu_count':2}}",
		  "a\tkilled\ttimeout\t300.400\t2\t512\t-\tt\t{\"k\":\"v\\t\"}" },
		{ "'type':'new\\nkind','eventData':{'network_egress':'secret',"
		  "'set_timeout':'2026-08-21T13:00:00.9+02:00'}",
		  "-\tnew\\nkind\t-\t-\t-\t-\t2026-08-21T11:00:00Z\t-\t{}" },
		{ "'eventData':null", "-\t-\t-\t-\t-\t-\t-\t-\t{}" },
	};

	EACH (row, cases) {
		cJSON *event = json_format("{'timestamp':'2026-08-21T10:00:01.5Z',%s}", row->event);
		char *expected = xformat("2026-08-21T10:00:01Z\t%s\n", row->line);
		struct buffer line = { 0 };

		history_line_print(&line, event);
		assert_text(&line, expected);
		free(expected);
		cJSON_Delete(event);
	}
}

TEST(the_first_fetch_gives_the_newest_events_oldest_first_or_nothing)
{
	static const size_t counts[] = { 0, 1, 99, 100, 101, 190, 460, HISTORY_FIRST_EVENTS + 700 };

	EACH (count, counts) {
		struct world world = world_new();

		happen(&world, *count, MICROS);
		if (*count >= EVENTS_PER_PAGE)
			assert_int_equal(fetch(&world, 1), PENDING);
		assert_int_equal(world.read.size, 0);
		assert_int_equal(fetch(&world, 130), 0);
		assert_read_all_from(&world, *count - MIN(*count, HISTORY_FIRST_EVENTS));
		world_free(&world);
	}
}

TEST(events_that_pour_in_are_read_whole_and_once_though_fetches_break_off)
{
	static const size_t bursts[] = { 0, 1, 49, 100, 2100 }, rates[] = { 0, 5, 30, 100 };
	struct world world = world_new();

	for (int round = 0; round < 20; round++) {
		happen(&world, bursts[random_below(COUNT_OF(bursts))], 50000);
		world.pouring = rates[random_below(COUNT_OF(rates))];
		fetch(&world, random_below(4));
		assert_int_equal(fetch(&world, 500), 0);
	}
	world.pouring = 0;
	assert_int_equal(fetch(&world, 500), 0);
	assert_read_all_from(&world, 0);
	world_free(&world);
}

TEST(a_later_fetch_is_one_request_when_little_is_new)
{
	static const int64_t pauses[] = { 0, 10, MICROS };

	EACH (pause, pauses) {
		struct world world = world_new();

		happen(&world, 1500, *pause);
		assert_int_equal(fetch(&world, 30), 0);
		happen(&world, 50, *pause);
		assert_int_equal(fetch(&world, 1), 0);
		assert_read_all_from(&world, 0);
		world_free(&world);
	}
}

TEST(a_late_event_is_appended_however_many_have_come_before_it)
{
	struct world world = world_new();

	happen(&world, 2000, 1000);
	assert_int_equal(fetch(&world, 50), 0);
	insert(&world, world.now - MICROS / 2);
	for (int seconds = 0; seconds < 12; seconds++) {
		world.now += MICROS;
		assert_int_equal(fetch(&world, 50), 0);
	}
	assert_read_all_from(&world, 0);
	assert_int_equal(world.requests, 1);
	world_free(&world);
}

TEST(few_events_are_remembered_once_they_have_settled)
{
	struct world world = world_new();

	happen(&world, 5000, MICROS);
	assert_int_equal(fetch(&world, 100), 0);
	assert_int_equal(fetch(&world, 1), 0);
	assert_true(history_merge_size(world.merge) < 20000);
	happen(&world, 150, MICROS);
	assert_int_equal(fetch(&world, 10), 0);
	assert_read_all_from(&world, 0);
	world_free(&world);
}

TEST(after_too_many_new_events_a_new_file_begins)
{
	struct world world = world_new();

	happen(&world, 1, MICROS);
	assert_int_equal(fetch(&world, 1), 0);
	happen(&world, HISTORY_MOST_NEW_EVENTS + 2000, MICROS);
	buffer_cut(&world.read, 0);
	assert_int_equal(fetch(&world, 1000), ESTALE);
	assert_int_equal(first_number(&world), world.events.count - HISTORY_FIRST_EVENTS);
	happen(&world, 1, MICROS);
	assert_int_equal(fetch(&world, 1), 0);
	assert_read_all_from(&world, first_number(&world));
	world_free(&world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(an_event_is_one_line_of_ten_cells),
		SEEDED(the_first_fetch_gives_the_newest_events_oldest_first_or_nothing),
		SEEDED(events_that_pour_in_are_read_whole_and_once_though_fetches_break_off),
		SEEDED(a_later_fetch_is_one_request_when_little_is_new),
		SEEDED(a_late_event_is_appended_however_many_have_come_before_it),
		SEEDED(few_events_are_remembered_once_they_have_settled),
		SEEDED(after_too_many_new_events_a_new_file_begins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
