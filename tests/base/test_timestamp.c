#include "base/timestamp.h"
#include "support.h"

TEST(rfc_3339_is_read_with_any_fraction_and_offset)
{
	static const struct {
		const char *text;
		struct timespec time;
	} cases[] = {
		{ "1970-01-01T00:00:00Z", { 0, 0 } },
		{ "1969-12-31t23:59:59.5z", { -1, 500000000 } },
		{ "2001-09-09 01:46:40.000000001Z", { 1000000000, 1 } },
		{ "2001-09-09T07:16:40.1234567899999+05:30", { 1000000000, 123456789 } },
		{ "2001-09-08T18:46:40-07:00", { 1000000000, 0 } },
		{ "2000-02-29T00:00:00Z", { 951782400, 0 } },
		{ "2016-12-31T23:59:60Z", { 1483228800, 0 } },
		{ "0001-01-01T00:00:00Z", { -62135596800, 0 } }, /* Go's zero time */
		{ "9999-12-31T23:59:59Z", { 253402300799, 0 } },
	};

	EACH (row, cases) {
		struct timespec time;

		assert_true(timestamp_parse(row->text, &time));
		assert_int_equal(time.tv_sec, row->time.tv_sec);
		assert_int_equal(time.tv_nsec, row->time.tv_nsec);
	}
}

TEST(what_is_no_time_leaves_the_result_alone)
{
	static const char *const cases[] = {
		NULL,
		"",
		"2026-08-21",
		"2026-08-21T10:00:00",
		"2026-08-21T10:00Z",
		"2026-8-21T10:00:00Z",
		"2026-13-01T10:00:00Z",
		"2100-02-29T10:00:00Z",
		"2026-04-31T10:00:00Z",
		"2026-08-21T24:00:00Z",
		"2026-08-21T10:00:61Z",
		"2026-08-21T10:00:00.Z",
		"2026-08-21T10:00:00+0200",
		"2026-08-21T10:00:00Z ",
	};

	EACH (text, cases) {
		struct timespec time = { 1, 2 };

		if (timestamp_parse(*text, &time))
			fail_msg("took %s", *text);
		assert_true(time.tv_sec == 1 && time.tv_nsec == 2);
	}
}

TEST(a_fraction_is_cut_and_never_rounded_up)
{
	struct timespec time = { 86399, 999999999 };
	struct buffer out = { 0 };

	timestamp_print(&out, time, 0);
	timestamp_print(&out, time, 3);
	assert_text(&out, "1970-01-01T23:59:59Z1970-01-01T23:59:59.999Z");
}

TEST(printed_times_sort_as_text_and_read_back)
{
	struct buffer previous = { 0 };

	buffer_add_string(&previous, "");
	for (int64_t micros = -((int64_t)1 << 55); micros < (int64_t)1 << 55;) {
		struct buffer text = { 0 };
		struct timespec time;

		timestamp_print(&text, timestamp_from_micros(micros), 6);
		assert_true(strcmp(previous.data, text.data) < 0);
		assert_true(timestamp_parse(text.data, &time));
		assert_int_equal(timestamp_to_micros(time), micros);
		buffer_free(&previous);
		previous = text;
		micros += 1 + (int64_t)(random_below(1 << 20) << random_below(32));
	}
	buffer_free(&previous);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(rfc_3339_is_read_with_any_fraction_and_offset),
		SEEDED(what_is_no_time_leaves_the_result_alone),
		SEEDED(a_fraction_is_cut_and_never_rounded_up),
		SEEDED(printed_times_sort_as_text_and_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
