#include "base/json_print.h"
#include "support.h"

TEST(each_form_prints_as_its_description_says)
{
	static const struct {
		void (*print)(struct buffer *out, const cJSON *value);
		const char *value, *expected;
	} cases[] = {
		{ json_print_pretty, "{}", "{}" },
		{ json_print_pretty, "{'a':[1,{'b':[]}],'c':null}",
		  "{\n  \"a\": [\n    1,\n    {\n      \"b\": []\n    }\n  ],\n  \"c\": null\n}" },
		{ json_print_pretty, "'\\u007f\\u0085\\u00e9'", "\"\\u007f\xC2\x85\u00E9\"" },
		{ json_print_compact, "'\\u007f\\u0085\\u00e9'", "\"\\u007f\\u0085\u00E9\"" },
		{ json_print_compact, "{'\\n':'\\'\\\\'}", "{\"\\n\":\"\\\"\\\\\"}" },
		{ json_print_bare, "'a\\n\\''", "a\n\"" },
		{ json_print_bare, "null", "" },
		{ json_print_bare, NULL, "" },
		{ json_print_bare, "['\\n']", "[\"\\n\"]" },
		{ json_print_line, "'a\\n\\''", "a\\n\"" },
		{ json_print_line, "''", "" },
		{ json_print_cell, "'a\\tb'", "a\\tb" },
		{ json_print_cell, "''", "-" },
		{ json_print_cell, "null", "-" },
		{ json_print_cell, NULL, "-" },
		{ json_print_cell, "0", "0" },
		{ json_print_cell, "false", "false" },
		{ json_print_cell, "[]", "[]" },
	};

	EACH (row, cases) {
		cJSON *value = row->value ? json(row->value) : NULL;
		struct buffer out = { 0 };

		row->print(&out, value);
		assert_text(&out, row->expected);
		cJSON_Delete(value);
	}
}

TEST(the_largest_exact_counts_of_our_own_are_printed_whole)
{
	assert_json(cJSON_CreateNumber(999999999999999), "999999999999999");
	assert_json(cJSON_CreateNumber(0.1), "0.1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(each_form_prints_as_its_description_says),
		SEEDED(the_largest_exact_counts_of_our_own_are_printed_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
