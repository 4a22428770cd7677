#include "sandboxes.h"

static void open_store(struct store *store, enum states states)
{
	static struct filter filter;

	filter.states = states;
	store_init(store, &filter);
	store->loaded = true;
}

TEST(a_tombstone_keeps_an_older_reply_from_bringing_a_sandbox_back)
{
	struct store store;

	open_store(&store, STATES_ALL);
	commit_absence(&store, "a", 5);
	commit_absence(&store, "a", 3);
	commit_row(&store, row_of("a:running@1"), 4);
	assert_listing(store.shown, "");
	tombstones_age(&store.tombstones, 60 * SECOND);
	assert_true(store_knows_gone(&store, "a"));
	tombstones_age(&store.tombstones, 120 * SECOND);
	commit_row(&store, row_of("a:running@1"), 4);
	assert_listing(store.shown, "a:running@1");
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
	struct store before = store;

	commit_row(&store, row_of("a:running@1"), 2);
	commit_absence(&store, "b", 2);
	assert_ptr_equal(store.shown, before.shown);
	assert_events(&store, "created a");
	store_destroy(&store);
}

TEST(findings_in_any_order_make_one_version_and_no_events_before_loading)
{
	struct sandbox *a = sandbox_of("a:paused@1"), *b = sandbox_of("b:running@1");
	struct store store;

	open_store(&store, STATES_ALL);
	store.loaded = false;
	uint64_t version = store.shown->version;

	store_commit(&store, (struct finding[]){ { "b", b, false, 1 }, { "a", a, false, 1 } }, 2);
	store_note_gap(&store);
	assert_listing(store.shown, "a:paused@1 b:running@1");
	assert_int_equal(store.shown->version, version + 1);
	assert_events(&store, "");
	sandbox_unref(a);
	sandbox_unref(b);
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
	cJSON *row = json("{'sandboxID':'a','alias':'base','metadata':{'k':'v'},'newField':1}");
	cJSON *detail = json("{'sandboxID':'a','alias':'','domain':'d','state':'paused'}");
	struct sandbox *base = sandbox_new(row);
	struct store store;

	open_store(&store, STATES_ALL);
	struct sandbox *merged = store_read_detail(&store, detail, base);

	assert_json(sandbox_parse_row(merged),
		    "{'alias':'base','metadata':{'k':'v'},'newField':1,"
		    "'sandboxID':'a','state':'paused','template':'base'}");
	sandbox_unref(merged);
	sandbox_unref(base);
	cJSON_Delete(row);
	cJSON_Delete(detail);
	store_destroy(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_tombstone_keeps_an_older_reply_from_bringing_a_sandbox_back),
		SEEDED(the_latest_request_wins_in_whatever_order_replies_arrive),
		SEEDED(an_unchanged_row_changes_nothing),
		SEEDED(findings_in_any_order_make_one_version_and_no_events_before_loading),
		SEEDED(running_sandboxes_can_be_watched_without_being_shown),
		SEEDED(a_detail_changes_only_what_can_change_in_a_row),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
