#include "base/text.h"
#include "support.h"

TEST(utf8_is_measured_to_the_edges_of_each_form)
{
	static const struct {
		const char *bytes;
		size_t length;
		bool valid;
	} cases[] = {
		{ "\x7Fz", 1, true },
		{ "\x80", 1, false },
		{ "\xC1\xBF", 1, false },
		{ "\xC2\x80\x80", 2, true },
		{ "\xDF\xC0", 1, false },
		{ "\xE0\x9F\xBF", 1, false },
		{ "\xE0\xA0\x80", 3, true },
		{ "\xED\x9F\xBF", 3, true },
		{ "\xED\xA0\x80", 1, false },
		{ "\xE2\x82", 2, false },
		{ "\xF0\x8F\xBF\xBF", 1, false },
		{ "\xF0\x90\x80\x80", 4, true },
		{ "\xF0\x90\x80z", 3, false },
		{ "\xF4\x8F\xBF\xBF", 4, true },
		{ "\xF4\x90\x80\x80", 1, false },
		{ "\xF5\x80\x80\x80", 1, false },
	};
	bool valid;

	EACH (row, cases) {
		assert_int_equal(text_measure_utf8(row->bytes, strlen(row->bytes), &valid),
				 row->length);
		assert_int_equal(valid, row->valid);
	}
	assert_int_equal(text_measure_utf8("\u20AC", 2, &valid), 2);
	assert_false(valid);
}

TEST(text_is_ordered_by_code_point_with_nul_first)
{
	static const char *const ascending[] = {
		"",	 TEXT_NUL, "\x01",   "A",	   "a", ("a" TEXT_NUL),
		"a\x01", "\u00E9", "\uFFFD", "\U00010000",
	};

	EACH (left, ascending) {
		EACH (right, ascending) {
			int order = text_compare(*left, *right);

			assert_int_equal(order < 0, left < right);
			assert_int_equal(order > 0, left > right);
		}
	}
}

TEST(empty_text_consists_of_nothing)
{
	assert_false(text_consists_of("", "ab"));
	assert_true(text_consists_of("abba", "ab"));
	assert_false(text_consists_of("abc", "ab"));
}

TEST(escaping_touches_only_what_it_must)
{
	static const struct {
		void (*add)(struct buffer *out, const char *text);
		const char *text, *expected;
	} cases[] = {
		{ text_add_line, "", "" },
		{ text_add_line, "a \"\\ \u00A0\u00E9~", "a \"\\ \u00A0\u00E9~" },
		{ text_add_line, "\b\t\n\v\f\r", "\\b\\t\\n\\u000b\\f\\r" },
		{ text_add_line, "\x1B[0m\x1F\x7F", "\\u001b[0m\\u001f\\u007f" },
		{ text_add_line, TEXT_NUL "\xC2\x80\xC2\x9F", "\\u0000\\u0080\\u009f" },
		{ text_add_url_encoded, "aZ9-._~", "aZ9-._~" },
		{ text_add_url_encoded, "a=b&c +/%\u00E9", "a%3Db%26c%20%2B%2F%25%C3%A9" },
	};

	EACH (row, cases) {
		struct buffer out = { 0 };

		row->add(&out, row->text);
		assert_text(&out, row->expected);
	}
}

TEST(repairs_are_made_in_place)
{
	char repaired[] = "\u00E9\xFF\n\xC2\x9B\xE2\x82", blanked[sizeof(repaired)];

	memcpy(blanked, repaired, sizeof(repaired));
	text_repair_utf8(repaired);
	text_blank_unprintable(blanked);
	assert_string_equal(repaired, "\u00E9?\n\xC2\x9B??");
	assert_string_equal(blanked, "\u00E9?   ??");
}

TEST(a_path_is_within_a_directory_by_whole_names)
{
	assert_true(text_path_is_within("/a/b", "/a/b"));
	assert_true(text_path_is_within("/a/b/c", "/a/b"));
	assert_true(text_path_is_within("/a/b", "/a/b/"));
	assert_true(text_path_is_within("/a", "/"));
	assert_true(text_path_is_within("/a", ""));
	assert_false(text_path_is_within("/a/bc", "/a/b"));
	assert_false(text_path_is_within("/a", "/a/b"));
}

TEST(the_last_name_is_what_follows_the_last_slash)
{
	assert_string_equal(text_last_name("a/b/c"), "c");
	assert_string_equal(text_last_name("a"), "a");
	assert_string_equal(text_last_name("a/"), "");
}

TEST(only_ascii_letters_are_lowered)
{
	char text[] = "@AZ[az0\u00C9";

	text_lower_ascii(text);
	assert_string_equal(text, "@az[az0\u00C9");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(utf8_is_measured_to_the_edges_of_each_form),
		SEEDED(text_is_ordered_by_code_point_with_nul_first),
		SEEDED(empty_text_consists_of_nothing),
		SEEDED(escaping_touches_only_what_it_must),
		SEEDED(repairs_are_made_in_place),
		SEEDED(a_path_is_within_a_directory_by_whole_names),
		SEEDED(the_last_name_is_what_follows_the_last_slash),
		SEEDED(only_ascii_letters_are_lowered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
