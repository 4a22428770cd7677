#include "sandboxes.h"

#define RUNNING "a:running@2"
#define PAUSED "a:paused@2"

static void list(struct store *store, const char *shorthand, nanos asked, struct reports *reports)
{
	cJSON *row = row_of(shorthand);

	store_read_row(store, row, asked, reports);
	cJSON_Delete(row);
}

/* Commits what can be believed of one row, and tells whether the row is left unconfirmed. */
static bool is_unconfirmed(struct store *store, const char *shorthand, nanos asked)
{
	struct reports reports = { 0 };

	list(store, shorthand, asked, &reports);
	store_commit_progress(store, &reports);
	bool unconfirmed = reports.count > 0;

	reports_clear(&reports);
	return unconfirmed;
}

TEST(the_list_is_believed_only_when_it_shows_a_step_forward)
{
	static const struct {
		const char *kept, *listed;
		bool believed;
	} cases[] = {
		{ PAUSED, "a:running@3", true },  { RUNNING, "a:paused@3", true },
		{ RUNNING, PAUSED, false },	  { PAUSED, RUNNING, false },
		{ RUNNING, "a:paused@1", false }, { PAUSED, "a:paused@1", false },
	};

	EACH (row, cases) {
		struct store store;

		open_store(&store, STATES_ALL);
		assert_false(is_unconfirmed(&store, row->kept, 1));
		assert_int_equal(is_unconfirmed(&store, row->listed, 2), !row->believed);
		assert_listing(store.shown, row->believed ? row->listed : row->kept);
		store_destroy(&store);
	}
}

TEST(for_two_minutes_an_old_row_undoes_neither_a_kill_nor_an_expiry_into_a_snapshot)
{
	struct store store;

	open_store(&store, STATES_ALL);
	commit_row(&store, row_of(RUNNING), 1);
	commit_row(&store, row_of("b:running@2"), 1);
	commit_absence(&store, "a", 2);
	commit_row(&store, row_of("b:paused@1"), 2);
	assert_true(is_unconfirmed(&store, RUNNING, 119 * SECOND));
	assert_true(is_unconfirmed(&store, "b:running@2", 119 * SECOND));
	assert_true(store_knows_gone(&store, "a", 119 * SECOND));
	assert_listing(store.shown, "b:paused@1");

	assert_false(store_knows_gone(&store, "a", 121 * SECOND));
	assert_false(is_unconfirmed(&store, RUNNING, 121 * SECOND));
	assert_null(store_find_ended(&store, "a"));
	store_destroy(&store);
}

TEST(an_id_that_was_not_found_may_be_yet_to_come)
{
	struct store store;

	open_store(&store, STATES_ALL);
	commit_absence(&store, "a", 5);
	assert_false(store_knows_gone(&store, "a", 6));
	commit_row(&store, row_of(RUNNING), 4);
	assert_listing(store.shown, "");
	store_destroy(&store);
}

TEST(only_the_newest_cutoffs_are_kept)
{
	struct store store;

	open_store(&store, STATES_ALL);
	for (int i = 0; i <= MOST_CUTOFFS; i++) {
		char *id = xformat("n%d", i);

		commit_absence(&store, id, 1);
		commit_absence(&store, "n0", 1); /* one that is renewed counts as new */
		free(id);
	}
	assert_true(is_unconfirmed(&store, "n0:running@1", 2));
	assert_false(is_unconfirmed(&store, "n1:running@1", 2));
	assert_true(is_unconfirmed(&store, "n2:running@1", 2));
	store_destroy(&store);
}

TEST(of_two_rows_the_later_request_counts_and_then_the_later_run)
{
	struct reports reports = { 0 };
	struct store store;

	open_store(&store, STATES_ALL);
	list(&store, "b:running@3", 11, &reports);
	list(&store, "a:running@3", 12, &reports);
	list(&store, "a:paused@4", 11, &reports);
	list(&store, "b:paused@2", 11, &reports);
	store_commit(&store, &reports);
	assert_listing(store.shown, "a:running@3 b:running@3");
	assert_int_equal(store.shown->version, 2);
	store_destroy(&store);
}

TEST(a_missing_sandbox_is_hidden_but_makes_no_event_until_its_fate_is_known)
{
	struct store store;

	open_store(&store, STATES_ALL);
	commit_row(&store, row_of(RUNNING), 1);
	store_commit_absence(&store, "a", IS_MISSING, 2, "a test says so");
	assert_true(is_unconfirmed(&store, RUNNING, 3));
	assert_listing(store.shown, "");
	assert_null(store_find_ended(&store, "a"));
	commit_row(&store, row_of(RUNNING), 4);
	assert_listing(store.shown, RUNNING);
	store_commit_absence(&store, "a", IS_MISSING, 5, "a test says so");
	commit_absence(&store, "a", 6);
	assert_events(&store, "created a gone a");
	store_destroy(&store);
}

TEST(the_latest_request_wins_in_whatever_order_replies_arrive)
{
	static const char *const words[] = { NULL, "a:running@1", "a:paused@1", "a:running@2" };

	for (int history = 0; history < 300; history++) {
		const char *expected = "";
		nanos latest = 0;
		struct store store;

		open_store(&store, STATES_ALL);
		for (nanos reply = 1; reply < 10; reply++) {
			const char *word = words[random_below(COUNT_OF(words))];
			nanos asked = (nanos)random_below(50) * 10 + reply;

			if (word)
				commit_row(&store, row_of(word), asked);
			else
				commit_absence(&store, "a", asked);
			if (asked > latest)
				expected = word ? word : "";
			latest = MAX(latest, asked);
			assert_listing(store.shown, expected);
		}
		store_destroy(&store);
	}
}

TEST(an_unchanged_row_changes_nothing)
{
	struct store store;

	open_store(&store, STATES_ALL);
	commit_row(&store, row_of("a:running@1"), 1);
	const struct listing *before = store.shown;

	commit_row(&store, row_of("a:running@1"), 2);
	commit_absence(&store, "b", 2);
	assert_ptr_equal(store.shown, before);
	assert_events(&store, "created a");
	store_destroy(&store);
}

TEST(running_sandboxes_can_be_watched_without_being_shown)
{
	struct store store;

	open_store(&store, STATES_PAUSED);
	store.states = STATES_ALL;
	commit_row(&store, row_of("a:running@1"), 1);
	commit_row(&store, row_of("b:paused@1"), 1);
	assert_listing(store.kept, "a:running@1 b:paused@1");
	assert_listing(store.shown, "b:paused@1");
	commit_row(&store, row_of("b:running@2"), 2);
	commit_absence(&store, "a", 2);
	assert_listing(store.shown, "");
	assert_events(&store, "created b left b");
	store_destroy(&store);
}

TEST(a_detail_changes_only_what_can_change_in_a_row)
{
	cJSON *detail = json("{'sandboxID':'a','alias':'','domain':'d','state':'paused'}");
	struct store store;

	open_store(&store, STATES_ALL);
	commit_row(&store,
		   json("{'sandboxID':'a','alias':'base','metadata':{'k':'v'},'newField':1}"), 1);
	store_commit_detail(&store, detail, NULL, 2);
	assert_json(sandbox_parse_row(store.shown->sandboxes[0]),
		    "{'alias':'base','metadata':{'k':'v'},'newField':1,"
		    "'sandboxID':'a','state':'paused','template':'base'}");
	cJSON_Delete(detail);
	store_destroy(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(the_list_is_believed_only_when_it_shows_a_step_forward),
		SEEDED(for_two_minutes_an_old_row_undoes_neither_a_kill_nor_an_expiry_into_a_snapshot),
		SEEDED(an_id_that_was_not_found_may_be_yet_to_come),
		SEEDED(only_the_newest_cutoffs_are_kept),
		SEEDED(of_two_rows_the_later_request_counts_and_then_the_later_run),
		SEEDED(a_missing_sandbox_is_hidden_but_makes_no_event_until_its_fate_is_known),
		SEEDED(the_latest_request_wins_in_whatever_order_replies_arrive),
		SEEDED(an_unchanged_row_changes_nothing),
		SEEDED(running_sandboxes_can_be_watched_without_being_shown),
		SEEDED(a_detail_changes_only_what_can_change_in_a_row),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
