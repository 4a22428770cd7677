#include "config/values.h"
#include "support.h"

TEST(a_duration_means_what_it_says)
{
	static const struct {
		const char *text;
		nanos milliseconds;
	} cases[] = {
		{ "0", 0 },
		{ "90", 90000 },
		{ ".5", 500 },
		{ "5s", 5000 },
		{ "250ms", 250 },
		{ "1.1m", 66000 },
		{ "1.5h", 5400000 },
		{ "1h30m", 5400000 },
		{ "1 hour 30 Minutes", 5400000 },
		{ "10 min", 600000 },
		{ "2H", 7200000 },
		{ "1d", 86400000 },
		{ "1w1s", 604801000 },
	};

	EACH (row, cases) {
		nanos duration = -1;

		if (!duration_parse(row->text, &duration))
			fail_msg("refused %s", row->text);
		assert_int_equal(duration, row->milliseconds * MILLISECOND);
	}
}

TEST(a_duration_is_never_guessed)
{
	static const char *const cases[] = {
		"",	 ".",	 "h",	 "1h30",       "1 30",
		"30m1h", "1m1m", "1,5h", "1:30",       "1.2.3",
		"-1",	 "+1",	 "1e3",	 "0x10",       "inf",
		"nan",	 "1mo",	 "1y",	 "2147483648", "99999999999999999999d",
	};

	EACH (text, cases)
		if (duration_parse(*text, &(nanos){ 0 }))
			fail_msg("took %s", *text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_duration_means_what_it_says),
		SEEDED(a_duration_is_never_guessed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
