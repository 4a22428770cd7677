#include <limits.h>

#include "base/text.h"
#include "support.h"

TEST(only_what_a_name_cannot_hold_is_escaped)
{
	static const struct {
		const char *text, *name;
	} cases[] = {
		{ "", "%" },
		{ "%", "%25" },
		{ ".", "%2E" },
		{ "..", "%2E%2E" },
		{ "...", "..." },
		{ "../a", "..%2Fa" },
		{ "%2F", "%252F" },
		{ "\n\x7F", "%0A%7F" },
		{ "\xC2\x9B", "%C2%9B" },
		{ TEXT_NUL, "%00" },
		{ "-a b*\\\u00E9", "-a b*\\\u00E9" },
	};

	EACH (row, cases) {
		struct buffer name = { 0 };

		text_add_name(&name, row->text);
		assert_text(&name, row->name);
	}
}

TEST(a_name_is_cut_only_past_name_max_and_between_characters)
{
	static const struct {
		const char *character, *spelled;
	} cases[] = { { "a", "a" },
		      { "/", "%2F" },
		      { "\U0001F600", "\U0001F600" },
		      { "\xC2\x85", "%C2%85" } };

	EACH (row, cases) {
		struct buffer text = { 0 }, whole = { 0 }, name = { 0 };

		while (whole.size + strlen(row->spelled) <= NAME_MAX) {
			buffer_add_string(&text, row->character);
			buffer_add_string(&whole, row->spelled);
		}
		text_add_name(&name, text.data);
		assert_text(&name, whole.data);

		buffer_add_string(&text, row->character);
		text_add_name(&name, text.data);
		size_t kept = name.size - strlen("%~0123456789abcdef");

		assert_in_range(name.size, NAME_MAX + 1 - strlen(row->spelled), NAME_MAX);
		assert_int_equal(kept % strlen(row->spelled), 0);
		assert_memory_equal(name.data, whole.data, kept);
		assert_memory_equal(name.data + kept, "%~", 2);
		buffer_free(&text);
		buffer_free(&whole);
		buffer_free(&name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(only_what_a_name_cannot_hold_is_escaped),
		SEEDED(a_name_is_cut_only_past_name_max_and_between_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
