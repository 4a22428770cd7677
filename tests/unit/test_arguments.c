#include <errno.h>

#include "config/arguments.h"
#include "config/options.h"
#include "support.h"

/* Splits @command at its spaces. */
static bool parse(struct config *config, const char *command, struct fault *fault)
{
	char *text = xformat("e2bfs %s", command), *rest = text, *argv[16] = { 0 };
	int argc = 0;

	while (rest && argc + 1 < (int)COUNT_OF(argv))
		argv[argc++] = strsep(&rest, " ");
	bool ok = arguments_parse(config, argc, argv, fault);

	free(text);
	return ok;
}

TEST(each_spelling_sets_its_option)
{
	static const struct {
		const char *command, *option, *expected;
	} cases[] = {
		{ "m", "ttl", "2" },
		{ "m -o ttl=0.5", "ttl", "0.5" },
		{ "-ottl=1e2 m", "ttl", "100" },
		{ "--ttl 3 m --ttl=0", "ttl", "0" },
		{ "-fo ttl=4,,rw,x-systemd.automount,noatime m", "ttl", "4" },
		{ "m", "max_stale", "60" },
		{ "m --ttl=90", "max_stale", "90" },
		{ "m --ttl=90 --max-stale=5", "max_stale", "5" },
		{ "m --max_stale=inf", "max_stale", "inf" },
		{ "m --poll=5 -o poll=off", "poll", "off" },
		{ "m -o metadata=a=b\\,c=d,metadata=e=", "metadata", "a=b,c=d, e=" },
		{ "m --metadata=a=b --metadata a=b", "metadata", "a=b" },
		{ "m -o template=a\\\\,lazy", "template", "a\\" },
		{ "m -o template=a\\b", "template", "a\\b" },
		{ "m --template --lazy", "template", "--lazy" },
		{ "m --state=paused,running", "state", "all" },
		{ "m --max_stale 7", "max_stale", "7" },
		{ "m --api v1", "api", "v1" },
		{ "m --template --", "template", "--" },
		{ "--lazy m", "lazy", "on" },
		{ "m -o lazy,lazy=no", "lazy", "off" },
		{ "m -d", "foreground", "on" },
		{ "-V", "version", "on" },
	};

	EACH (row, cases) {
		struct config config = { 0 };
		struct fault fault = { 0 };
		struct buffer value = { 0 };

		if (!parse(&config, row->command, &fault))
			fail_msg("%s: %s", row->command, fault.message);
		option_print(option_find(row->option, strlen(row->option)), &config, &value);
		assert_text(&value, row->expected);
		config_free(&config);
	}
}

TEST(the_last_operand_is_the_mount_point)
{
	struct config config = { 0 };

	assert_true(parse(&config, "label -f -- -d", &(struct fault){ 0 }));
	assert_string_equal(config.source, "label");
	assert_string_equal(config.mountpoint, "-d");
	assert_false(config.debug);
	config_free(&config);
}

TEST(bad_usage_is_named_without_repeating_a_value)
{
	static const struct {
		const char *command, *complaint;
	} cases[] = {
		{ "-f", "no mount point" },
		{ "a b hush", "too many" },
		{ "m -o", "-o needs a list" },
		{ "m -fx", "unknown option -x" },
		{ "m --tt=1", "unknown option --tt" },
		{ "m --temp hush", "unknown option --temp" },
		{ "m --time", "unknown option --time" },
		{ "m --laz", "unknown option --laz" },
		{ "m --allow", "unknown option --allow" },
		{ "m -o laz", "unknown option laz" },
		{ "m -:", "unknown option -:" },
		{ "m --ttls=1", "unknown option --ttls" },
		{ "m --rw", "unknown option --rw" },
		{ "m -o api_key=hush", "no option takes the key" },
		{ "e2b_hushhushhushhush m", "looks like a key" },
		{ "m --ttl", "needs a value" },
		{ "m -o ttl=", "needs a value" },
		{ "m --ttl=-1", "bad value for ttl" },
		{ "m --ttl=nan", "bad value for ttl" },
		{ "m --ttl=inf", "bad value for ttl" },
		{ "m --ttl=0x10", "bad value for ttl" },
		{ "m --ttl=1e99", "bad value for ttl" },
		{ "m --ttl=2s", "bad value for ttl" },
		{ "m --timeout=1e-10", "bad value for timeout" },
		{ "m --lazy=hush", "bad value for lazy" },
		{ "m --metadata=hush", "bad value for metadata" },
		{ "m --metadata=a=b --metadata=a=hush", "one value for each key" },
		{ "m --team-id=t", "only together" },
		{ "m -o token_file=t,team_id=t,key_file=k", "give only one" },
		{ "m -o allow_other,allow_root", "give only one" },
		{ "m -o api=v1,state=paused", "running sandboxes only" },
	};

	EACH (row, cases) {
		struct config config = { 0 };
		struct fault fault = { 0 };

		if (parse(&config, row->command, &fault))
			fail_msg("took %s", row->command);
		assert_int_equal(fault.code, EINVAL);
		assert_contains(fault.message, row->complaint);
		assert_null(strstr(fault.message, "hush"));
		config_free(&config);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(each_spelling_sets_its_option),
		SEEDED(the_last_operand_is_the_mount_point),
		SEEDED(bad_usage_is_named_without_repeating_a_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
