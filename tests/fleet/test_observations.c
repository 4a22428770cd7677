#include <errno.h>

#include "fleet/observations.h"
#include "sandboxes.h"

/* The store has .kept; a refresh lists .listed; if that raises a suspicion, the detail route
 * says .detail, or that there is no such sandbox, and perhaps overturns the list's word. */
struct story {
	enum scope scope;
	bool overturned;
	const char *kept, *listed, *detail;
	const char *shown, *events;
};

static const struct filter no_filter;

static void begin(struct observations *observations, struct store *store, const char *kept)
{
	store_init(store, &no_filter);
	if (kept)
		commit_row(store, row_of(kept), 1);
	store->loaded = true;
	*observations = (struct observations){ .store = store, .started = 10 };
}

static void list(struct observations *observations, const char *shorthand, nanos asked)
{
	cJSON *row = row_of(shorthand);

	observations_add_row(observations, row, asked);
	cJSON_Delete(row);
}

static size_t count_suspects(const struct observations *observations)
{
	struct suspects suspects = { 0 };

	observations_find_suspects(observations, &suspects);
	size_t count = suspects.count;

	suspects_clear(&suspects);
	return count;
}

static void end(struct observations *observations, const char *shown, const char *events)
{
	observations_commit(observations);
	assert_listing(observations->store->shown, shown);
	assert_events(observations->store, events);
	observations_destroy(observations);
	store_destroy(observations->store);
}

static void play(const struct story *story, size_t suspected)
{
	struct suspects suspects = { 0 };
	struct observations observations;
	struct store store;

	begin(&observations, &store, story->kept);
	observations.scope = story->scope;
	if (story->listed)
		list(&observations, story->listed, 11);
	observations_find_suspects(&observations, &suspects);
	assert_int_equal(suspects.count, suspected);
	if (suspects.count) {
		struct reply reply = { .body = story->detail ? row_of(story->detail) : NULL,
				       .asked = 12 };

		reply.fault.code = reply.body ? 0 : ENOENT;
		assert_int_equal(observations_add_detail(&observations, suspects.items[0], &reply),
				 story->overturned);
		cJSON_Delete(reply.body);
	}
	suspects_clear(&suspects);
	assert_int_equal(count_suspects(&observations), 0);
	end(&observations, story->shown, story->events);
}

#define RUNNING "a:running@2"
#define PAUSED "a:paused@2"

TEST(what_seems_gone_or_paused_is_settled_by_the_detail)
{
	static const struct story stories[] = {
		{ SCOPE_ONE_PAGE, false, RUNNING, NULL, NULL, "", "gone a" },
		{ SCOPE_ONE_PAGE, true, RUNNING, NULL, RUNNING, RUNNING, "" },
		{ SCOPE_ONE_PAGE, false, RUNNING, PAUSED, PAUSED, PAUSED, "paused a" },
		{ SCOPE_ONE_PAGE, false, RUNNING, PAUSED, NULL, PAUSED, "paused a" },
		{ SCOPE_ONE_PAGE, true, RUNNING, "a:paused@1", RUNNING, RUNNING, "" },
		{ SCOPE_ONE_PAGE, true, PAUSED, "a:paused@1", "a:running@3", "a:running@3",
		  "resumed a" },
		{ SCOPE_ONE_PAGE, true, PAUSED, RUNNING, PAUSED, PAUSED, "" },
		{ SCOPE_ONE_PAGE, false, PAUSED, RUNNING, RUNNING, RUNNING, "resumed a" },
		{ SCOPE_ONE_PAGE, true, PAUSED, RUNNING, NULL, "", "gone a" },
		{ SCOPE_RUNNING, true, RUNNING, NULL, PAUSED, PAUSED, "paused a" },
		{ SCOPE_RUNNING, false, RUNNING, NULL, NULL, "", "gone a" },
		{ SCOPE_PAUSED, true, PAUSED, NULL, "a:running@3", "a:running@3", "resumed a" },
	};

	EACH (story, stories)
		play(story, 1);
}

TEST(what_is_new_or_resumed_needs_no_confirming)
{
	static const struct story stories[] = {
		{ .listed = PAUSED, .shown = PAUSED, .events = "created a" },
		{ .kept = PAUSED,
		  .listed = "a:running@3",
		  .shown = "a:running@3",
		  .events = "resumed a" },
	};

	EACH (story, stories)
		play(story, 0);
}

TEST(a_refresh_says_nothing_outside_its_scope)
{
	static const struct story stories[] = {
		{ SCOPE_RUNNING, .kept = PAUSED, .shown = PAUSED, .events = "" },
		{ SCOPE_PAUSED, .kept = RUNNING, .shown = RUNNING, .events = "" },
		{ SCOPE_PAUSED, .kept = RUNNING, .listed = PAUSED, .shown = RUNNING, .events = "" },
		{ SCOPE_NEWEST_PAUSED, .kept = PAUSED, .shown = PAUSED, .events = "" },
	};

	EACH (story, stories)
		play(story, 0);
}

TEST(what_was_learned_during_a_refresh_outlasts_it)
{
	struct observations observations;
	struct store store;

	begin(&observations, &store, RUNNING);
	list(&observations, RUNNING, 11);
	commit_absence(&store, "a", 12);
	commit_row(&store, row_of("b:running@3"), 12);
	list(&observations, "c:paused@2", 11);
	commit_row(&store, row_of("c:running@3"), 12);
	assert_int_equal(count_suspects(&observations), 0);
	end(&observations, "b:running@3 c:running@3", "gone a created b created c");
}

TEST(of_two_rows_the_later_request_counts_and_then_the_later_run)
{
	struct observations observations;
	struct store store;

	begin(&observations, &store, NULL);
	list(&observations, "a:running@3", 12);
	list(&observations, "a:paused@4", 11);
	list(&observations, "b:running@3", 11);
	list(&observations, "b:paused@2", 11);
	end(&observations, "a:running@3 b:running@3", "created a created b");
}

TEST(an_old_row_undoes_neither_a_kill_nor_an_expiry_into_a_snapshot)
{
	struct observations observations;
	struct store store;

	begin(&observations, &store, RUNNING);
	commit_row(&store, row_of("b:running@2"), 1);
	commit_absence(&store, "a", 2);
	commit_row(&store, row_of("b:paused@1"), 2);
	list(&observations, RUNNING, 11);
	list(&observations, "b:running@2", 11);
	assert_int_equal(count_suspects(&observations), 2);
	end(&observations, "b:paused@1", "created b gone a paused b");
}

TEST(an_absence_that_may_be_a_pause_is_not_called_gone)
{
	for (int asked_by_id = 0; asked_by_id < 2; asked_by_id++) {
		struct reply reply = { .body = row_of(PAUSED), .asked = 12 };
		struct observations observations;
		struct store store;

		begin(&observations, &store, RUNNING);
		observations.only_running = true;
		if (asked_by_id)
			assert_false(observations_add_detail(&observations,
							     store.kept->sandboxes[0], &reply));
		cJSON_Delete(reply.body);
		end(&observations, "", "left a");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(what_seems_gone_or_paused_is_settled_by_the_detail),
		SEEDED(what_is_new_or_resumed_needs_no_confirming),
		SEEDED(a_refresh_says_nothing_outside_its_scope),
		SEEDED(what_was_learned_during_a_refresh_outlasts_it),
		SEEDED(of_two_rows_the_later_request_counts_and_then_the_later_run),
		SEEDED(an_old_row_undoes_neither_a_kill_nor_an_expiry_into_a_snapshot),
		SEEDED(an_absence_that_may_be_a_pause_is_not_called_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
