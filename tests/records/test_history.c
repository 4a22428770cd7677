#include <errno.h>

#include "base/timestamp.h"
#include "journals.h"
#include "records/event.h"
#include "records/history.h"
#include "support.h"

#define MICROS 1000000
#define PAGE 100

struct served {
	int64_t micros;
	size_t number;
};

/* A model of the events route, and a reader of it. */
struct world {
	VECTOR(struct served) events; /* oldest first */
	int64_t now;
	size_t pouring; /* at most this many events come before each request is answered */
	size_t requests;
	size_t expired; /* how many of the oldest are no longer served */
	struct journal *journal;
	bool in_pass, reads_all;
};

static struct world world_new(void)
{
	return (struct world){ .now = (int64_t)1800000000 * MICROS,
			       .journal = test_journal_new(&team_history) };
}

static void world_free(struct world *world)
{
	test_journal_free(world->journal);
	free(world->events.items);
}

static void insert(struct world *world, int64_t micros)
{
	struct served event = { micros, world->events.count };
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

static cJSON *serve(struct world *world, const char *query)
{
	size_t offset = strtoul(strstr(query, "offset=") + strlen("offset="), NULL, 10);
	cJSON *page = cJSON_CreateArray();
	struct buffer time = { 0 };

	happen(world, random_below(world->pouring + 1), 100);
	world->requests++;
	for (size_t i = offset; i < MIN(offset + PAGE, world->events.count - world->expired); i++) {
		struct served event = world->events.items[world->events.count - 1 - i];

		buffer_cut(&time, 0);
		timestamp_print(&time, timestamp_from_micros(event.micros), 6);
		cJSON_AddItemToArray(page,
				     json_format("{'id':'%zu','sandboxId':'%zu','timestamp':'%s'}",
						 event.number, event.number, time.data));
	}
	buffer_free(&time);
	return page;
}

/* The requests of a round are answered in any order. It breaks off after @rounds. */
static int fetch(struct world *world, size_t rounds)
{
	int answer = PENDING;

	world->requests = 0;
	if (!world->in_pass)
		test_journal_begin(world->journal, world->reads_all, world->now);
	while (answer == PENDING && rounds--) {
		char *queries[JOURNAL_WIDEST_ROUND];
		cJSON *bodies[JOURNAL_WIDEST_ROUND] = { 0 };
		size_t count = team_history.format->plan_round(world->journal, queries);

		for (size_t left = count; left; left--) {
			size_t i = random_below(count);

			while (bodies[i])
				i = (i + 1) % count;
			bodies[i] = serve(world, queries[i]);
			free(queries[i]);
		}
		answer = team_history.format->take_round(world->journal, bodies, world->now,
							 &(struct fault){ 0 });
		while (count--)
			cJSON_Delete(bodies[count]);
	}
	world->in_pass = answer != 0;
	return answer;
}

/* The lines are those of the events from number @first to the last, in that order. */
static void assert_read_all_from(const struct world *world, size_t first)
{
	const struct buffer *text = &world->journal->resource.content->held;

	for (const char *line = text->data, *end = line + text->size; line < end;
	     line = (const char *)rawmemchr(line, '\n') + 1)
		assert_int_equal(strtoul(rawmemchr(line, '\t'), NULL, 10), first++);
	assert_int_equal(first, world->events.count);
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

		event_print(&line, event);
		assert_text(&line, expected);
		free(expected);
		cJSON_Delete(event);
	}
}

TEST(the_first_pass_gives_all_events_oldest_first_or_nothing)
{
	static const size_t counts[] = { 0, 1, 99, 100, 101, 190, 460, 10700 };

	EACH (count, counts) {
		struct world world = world_new();

		happen(&world, *count, MICROS);
		if (*count >= PAGE)
			assert_int_equal(fetch(&world, 1), PENDING);
		assert_int_equal(world.journal->resource.content->held.size, 0);
		assert_int_equal(fetch(&world, 11), 0);
		assert_read_all_from(&world, 0);
		assert_int_equal(world.journal->lines, *count);
		world_free(&world);
	}
}

TEST(a_pass_that_broke_off_goes_on_however_many_events_have_come_since)
{
	struct world world = world_new();

	happen(&world, 3000, MICROS);
	assert_int_equal(fetch(&world, 3), PENDING);
	happen(&world, 15000, MICROS);
	assert_int_equal(fetch(&world, 20), 0);
	assert_int_equal(world.journal->lines, 3000);
	assert_int_equal(fetch(&world, 20), 0);
	assert_read_all_from(&world, 0);
	world_free(&world);
}

TEST(events_that_expire_during_a_pass_do_not_fail_it)
{
	struct world world = world_new();

	happen(&world, 3000, MICROS);
	assert_int_equal(fetch(&world, 3), PENDING);
	world.expired = 2500;
	assert_int_equal(fetch(&world, 20), 0);
	assert_read_all_from(&world, 3000 - 1540);
	world_free(&world);
}

TEST(events_from_before_the_beginning_are_left_out)
{
	struct world world = world_new();

	happen(&world, 5000, MICROS);
	world.journal->begins = ++world.now;
	happen(&world, 300, MICROS);
	assert_int_equal(fetch(&world, 2), 0);
	world.reads_all = true;
	assert_int_equal(fetch(&world, 2), 0);
	assert_read_all_from(&world, 5000);
	assert_int_equal(world.journal->lines, 300);
	world_free(&world);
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

TEST(a_pass_that_reads_all_finds_an_event_however_late)
{
	struct world world = world_new();

	happen(&world, 2000, MICROS);
	assert_int_equal(fetch(&world, 10), 0);
	insert(&world, world.events.items[0].micros - 1);
	world.reads_all = true;
	assert_int_equal(fetch(&world, 10), 0);
	assert_read_all_from(&world, 0);
	world_free(&world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(an_event_is_one_line_of_ten_cells),
		SEEDED(the_first_pass_gives_all_events_oldest_first_or_nothing),
		SEEDED(a_pass_that_broke_off_goes_on_however_many_events_have_come_since),
		SEEDED(events_that_expire_during_a_pass_do_not_fail_it),
		SEEDED(events_from_before_the_beginning_are_left_out),
		SEEDED(events_that_pour_in_are_read_whole_and_once_though_fetches_break_off),
		SEEDED(a_later_fetch_is_one_request_when_little_is_new),
		SEEDED(a_late_event_is_appended_however_many_have_come_before_it),
		SEEDED(a_pass_that_reads_all_finds_an_event_however_late),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
