#include <errno.h>

#include "config/arguments.h"
#include "config/options.h"
#include "config/resolve.h"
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
		{ "-ottl=1m40s m", "ttl", "100" },
		{ "--ttl 3 m --ttl=0", "ttl", "0" },
		{ "-fo ttl=4,,rw,x-systemd.automount,noatime m", "ttl", "4" },
		{ "m", "since", "all" },
		{ "m --since=1.5H", "since", "5400" },
		{ "m --team-id=t", "team_id", "t" },
		{ "m --template=a,B -o template=b,template=c", "template", "a,B,c" },
		{ "m", "max_stale", "60" },
		{ "m --ttl=90", "max_stale", "90" },
		{ "m --ttl=90 --max-stale=5", "max_stale", "5" },
		{ "m --max_stale=inf", "max_stale", "inf" },
		{ "m --poll=5 -o poll=off", "poll", "off" },
		{ "m -o metadata=a=b\\,c=d,metadata=e=", "metadata", "a=b,c=d, e=" },
		{ "m --metadata=a=b --metadata a=b", "metadata", "a=b" },
		{ "m -o template=a\\\\,lazy", "template", "a\\" },
		{ "m -o template=a\\b", "template", "a\\b" },
		{ "m --metadata=tags=a,b --metadata=b=c=d", "metadata", "tags=a,b, b=c=d" },
		{ "m -o user=alice,metadata=a=b,user", "metadata", "a=b" },
		{ "m --state=Paused -o state=paused", "state", "paused" },
		{ "m --state=running --state=paused", "state", "all" },
		{ "m --state=all --state=paused", "state", "all" },
		{ "m --ctl=Pause,KILL", "ctl", "pause:kill" },
		{ "m --max-stale=5m", "max_stale", "300" },
		{ "m -o rw,template=prod,dev,suid", "template", "prod" },
		{ "m --poll=0", "poll", "off" },
		{ "m --template --lazy", "template", "--lazy" },
		{ "m --state=paused,running", "state", "all" },
		{ "m --max_stale 7", "max_stale", "7" },
		{ "m --api v1", "api", "v1" },
		{ "m --template --", "template", "--" },
		{ "--lazy m", "lazy", "on" },
		{ "m -o lazy,lazy=no", "lazy", "off" },
		{ "m", "ctl", "off" },
		{ "m -o ctl=kill:extend,rw --ctl pause", "ctl", "extend:pause:kill" },
		{ "m --ctl=all", "ctl", "extend:pause:resume:kill" },
		{ "m --ctl=all -o ctl=off,ro", "ctl", "off" },
		{ "m -o uid=4294967294", "uid", "4294967294" },
		{ "m --gid=010", "gid", "10" },
		{ "m --sandbox-url=http://a.test/b/", "sandbox_url", "http://a.test/b" },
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
		{ "unmount m", "fusermount3 -u" },
		{ "umount -f m", "e2bfs -- umount" },
		{ "stop -- m", "fusermount3 -u" },
		{ "m -o template=prod,dev", "template=base,template=desktop" },
		{ "Stop m", "fusermount3 -u" },
		{ "m --metadata=a=1,b=hush", "--metadata=a=1 --metadata=b=2" },
		{ "m -o metadata=a=1,b=hush", "metadata=a=1,metadata=b=2" },
		{ "m -o nosuid,nodev,metadata=a=1,user=hush", "metadata=user=NAME" },
		{ "m -o ctl=pause,kill", "ctl=pause:kill" },
		{ "m -o state=running,paused", "state=running,state=paused" },
		{ "m -o template=a,b", "template=base,template=desktop" },
		{ "m -o ctl=pause,api_key=hush", "no option takes the key" },
		{ "m --template=a,,b", "bad value for template" },
		{ "m --template=a:b", "no :tag" },
		{ "m --since=0", "bad value for since" },
		{ "m -o", "-o needs a list" },
		{ "m -fx", "unknown option -x" },
		{ "m --tt=1", "unknown option --tt" },
		{ "m --temp hush", "unknown option --temp" },
		{ "m --time", "unknown option --time" },
		{ "m --laz", "unknown option --laz" },
		{ "m --allow", "unknown option --allow" },
		{ "m -o laz", "unknown option laz" },
		{ "m -f-lazy", "unknown option --" },
		{ "m -f- lazy", "unknown option --" },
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
		{ "m --ttl=1h30", "bad value for ttl" },
		{ "m --timeout=1e-10", "bad value for timeout" },
		{ "m --timeout=0", "bad value for timeout" },
		{ "m --api=v3", "bad value for api" },
		{ "m --api-url=localhost", "bad value for api_url" },
		{ "m --lazy=hush", "bad value for lazy" },
		{ "m --metadata=hush", "bad value for metadata" },
		{ "m --metadata=a=b --metadata=a=hush", "one value for each key" },
		{ "m --token-file=t", "give team_id too" },
		{ "m -o token_file=t,team_id=t,key_file=k", "give only one" },
		{ "m -o allow_other,allow_root", "give only one" },
		{ "m -o ro,ctl=pause", "ro forbids" },
		{ "m --ctl=pause -o ro", "ro forbids" },
		{ "m -o ctl", "needs a value" },
		{ "m --ctl=hush", "bad value for ctl" },
		{ "m --ctl=pause:", "bad value for ctl" },
		{ "m --uid=hush", "bad value for uid" },
		{ "m --uid=-1", "bad value for uid" },
		{ "m --gid=4294967295", "bad value for gid" },
		{ "m -o allow_root,uid=4294967294", "allow_other instead" },
		{ "m --sandbox-url=http://me:hush@a.test", "bad value for sandbox_url" },
		{ "m -o api=v1,state=paused", "running sandboxes only" },
	};

	EACH (row, cases) {
		struct config config = { 0 };
		struct fault fault = { 0 };

		if (parse(&config, row->command, &fault))
			fail_msg("took %s", row->command);
		assert_int_equal(fault.code, EINVAL);
		assert_contains(fault.message, row->complaint);
		assert_contains(fault.message, "; ");
		assert_null(strstr(fault.message, "hush"));
		config_free(&config);
	}
}

TEST(the_domain_comes_from_the_source_that_named_the_api)
{
	static const struct {
		const char *command, *api_url, *domain, *expected;
	} cases[] = {
		{ "m", "", "", "e2b.app" },
		{ "m", "", " https://a.test/", "a.test" },
		{ "m", "https://api.b.test", "a.test", "a.test" },
		{ "m", "https://api.b.test:8443/", "", "b.test:8443" },
		{ "m", "https://api.b.test", "a b", "none" },
		{ "m", "http://api.b.test", "", "none" },
		{ "m", "https://api.b.test/prefix", "", "none" },
		{ "m --api-url=https://api.c.test", "", "a.test", "c.test" },
		{ "m --api-url=https://c.test", "", "a.test", "none" },
	};

	EACH (row, cases) {
		struct config config = { 0 };
		struct fault fault = { 0 };

		setenv("E2B_API_KEY", "k", true);
		setenv("E2B_API_URL", row->api_url, true);
		setenv("E2B_DOMAIN", row->domain, true);
		assert_true(parse(&config, row->command, &fault) &&
			    config_resolve(&config, &fault));
		assert_string_equal(config.domain ? config.domain : "none", row->expected);
		config_free(&config);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(each_spelling_sets_its_option),
		SEEDED(the_last_operand_is_the_mount_point),
		SEEDED(bad_usage_is_named_without_repeating_a_value),
		SEEDED(the_domain_comes_from_the_source_that_named_the_api),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
