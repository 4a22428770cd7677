#include "fleet/events.h"
#include "sandboxes.h"

#define TIME ((struct timespec){ 60, 999999999 })
#define LINE(kind) "1970-01-01T00:01:00Z\t" kind "\ta\t-\t{}\n"

TEST(each_change_has_its_kind)
{
	static const struct {
		const char *before, *after;
		bool filtered;
		const char *lines;
	} cases[] = {
		{ NULL, NULL, false, "" },
		{ NULL, "a:paused@1", false, LINE("created") },
		{ "a:running@1", NULL, false, LINE("gone") },
		{ "a:running@1", NULL, true, LINE("left") },
		{ "a:running@1", "a:running@1", false, "" },
		{ "a:running@1", "a:odd@1", false, "" },
		{ "a:running@1", "a:paused@1", false, LINE("paused") },
		{ "a:paused@1", "a:running@1", false, LINE("resumed") },
		{ "a:running@1", "a:running@2", false, LINE("resumed") },
		{ "a:paused@1", "a:paused@2", false, LINE("resumed") LINE("paused") },
		{ "a:paused@1", "a:paused@1.0000009", false, "" },
	};

	EACH (row, cases) {
		struct sandbox *before = row->before ? sandbox_of(row->before) : NULL;
		struct sandbox *after = row->after ? sandbox_of(row->after) : NULL;
		struct buffer out = { 0 };

		events_describe(&out, TIME, before, after, row->filtered);
		assert_text(&out, row->lines);
		sandbox_unref(before);
		sandbox_unref(after);
	}
}

TEST(a_new_end_is_one_line_with_the_template_and_metadata_escaped)
{
	cJSON *row = json("{'sandboxID':'a','alias':'b\\tc','metadata':{'k':'\\n'}}");
	struct sandbox *before = sandbox_new(row);
	struct buffer out = { 0 };

	json_set(row, "endAt", json("'2026-08-21T10:00:00Z'"));
	struct sandbox *after = sandbox_new(row);

	events_describe(&out, TIME, before, after, false);
	assert_text(&out, "1970-01-01T00:01:00Z\tendAt\ta\tb\\tc\t{\"k\":\"\\n\"}\n");
	sandbox_unref(before);
	sandbox_unref(after);
	cJSON_Delete(row);
}

TEST(a_gap_has_the_columns_of_any_event)
{
	struct buffer out = { 0 };

	events_describe_gap(&out, TIME);
	assert_text(&out, "1970-01-01T00:01:00Z\tgap\t-\t-\t{}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(each_change_has_its_kind),
		SEEDED(a_new_end_is_one_line_with_the_template_and_metadata_escaped),
		SEEDED(a_gap_has_the_columns_of_any_event),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
