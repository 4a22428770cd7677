#include <errno.h>
#include <stdio.h>

#include "ctl/command.h"
#include "support.h"

#define ID "iabc"
#define ALL_VERBS (CTL_BIT(CTL_VERB_COUNT) - 1)

static struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

TEST(a_command_is_read_however_it_was_saved)
{
	static const struct {
		const char *text;
		struct command expected;
	} cases[] = {
		{ "pause", { .verb = CTL_PAUSE } },
		{ " \tpause \r\n", { .verb = CTL_PAUSE } },
		{ "\xEF\xBB\xBFpause\r\n", { .verb = CTL_PAUSE } },
		{ "kill  " ID "\n", { .verb = CTL_KILL } },
		{ "kill " ID " if-paused\n", { .verb = CTL_KILL, .if_paused = true } },
		{ "KILL " ID "\t If-Paused \r\n", { .verb = CTL_KILL, .if_paused = true } },
		{ "resume\n", { .verb = CTL_RESUME } },
		{ "\nPause\n\n", { .verb = CTL_PAUSE } },
		{ "extend 1h30m", { .verb = CTL_EXTEND, .seconds = 5400 } },
		{ "EXTEND 10 min \n", { .verb = CTL_EXTEND, .seconds = 600 } },
		{ "resume 010", { .verb = CTL_RESUME, .seconds = 10 } },
		{ "extend 90s", { .verb = CTL_EXTEND, .seconds = 90 } },
		{ "extend 30m", { .verb = CTL_EXTEND, .seconds = 1800 } },
		{ "extend 1.1h", { .verb = CTL_EXTEND, .seconds = 3960 } },
		{ "extend 1.25", { .verb = CTL_EXTEND, .seconds = 2 } },
		{ "extend 2147483647", { .verb = CTL_EXTEND, .seconds = INT32_MAX } },
	};

	EACH (row, cases) {
		struct command command;

		assert_true(command_parse(span_of(row->text), ID, ALL_VERBS, &command,
					  &(struct fault){ 0 }));
		assert_int_equal(command.verb, row->expected.verb);
		assert_int_equal(command.seconds, row->expected.seconds);
		assert_int_equal(command.if_paused, row->expected.if_paused);
	}
}

TEST(anything_else_is_refused_with_its_cause)
{
	static const struct {
		const char *text, *cause;
	} cases[] = {
		{ "\n", "no such command" },
		{ "paused\n", "no such command" },
		{ "ok pause: done\n", "no such command" },
		{ "pause\npause", "several lines" },
		{ "pause\rx", "several lines" },
		{ "pause now", "write pause" },
		{ "extend", "duration" },
		{ "kill", "kill ID" },
		{ "kill iab", "write kill " ID },
		{ "kill " ID "d", "not this" },
		{ "kill if-paused", "not this" },
		{ "kill " ID " if paused", "no such condition" },
		{ "kill " ID " if-paused now", "no such condition" },
		{ "resume 0", "duration" },
		{ "resume 0.5", "duration" },
		{ "extend -5", "duration" },
		{ "extend +5", "duration" },
		{ "extend 1e3", "duration" },
		{ "extend 0x10", "duration" },
		{ "extend nan", "duration" },
		{ "extend 1.2.3", "duration" },
		{ "extend m", "duration" },
		{ "extend 5ms", "duration" },
		{ "extend 1h30", "duration" },
		{ "extend 2147483648", "duration" },
		{ "extend 600000h", "duration" },
	};

	EACH (row, cases) {
		struct fault fault = { 0 };

		assert_false(command_parse(span_of(row->text), ID, ALL_VERBS,
					   &(struct command){ 0 }, &fault));
		assert_int_equal(fault.code, EINVAL);
		assert_contains(fault.message, row->cause);
	}
}

TEST(what_follows_a_nul_or_the_size_limit_is_not_ignored)
{
	char padded[COMMAND_LONGEST + 2];
	struct command command;
	struct fault fault;

	snprintf(padded, sizeof(padded), "%-*s", COMMAND_LONGEST + 1, "pause");
	assert_true(command_parse((struct span){ padded, COMMAND_LONGEST }, ID, ALL_VERBS, &command,
				  &fault));
	assert_false(command_parse(span_of(padded), ID, ALL_VERBS, &command, &fault));
	assert_false(
		command_parse((struct span){ "pause\0x", 7 }, ID, ALL_VERBS, &command, &fault));
}

TEST(a_verb_that_is_not_allowed_names_the_option)
{
	struct fault fault = { 0 };

	assert_false(command_parse(span_of("pause"), ID, ALL_VERBS & ~CTL_BIT(CTL_PAUSE),
				   &(struct command){ 0 }, &fault));
	assert_int_equal(fault.code, EPERM);
	assert_contains(fault.message, "ctl=pause");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_command_is_read_however_it_was_saved),
		SEEDED(anything_else_is_refused_with_its_cause),
		SEEDED(what_follows_a_nul_or_the_size_limit_is_not_ignored),
		SEEDED(a_verb_that_is_not_allowed_names_the_option),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
