/* Each text follows a first line that sets the key. */
#include "config/keyfile.h"
#include "support.h"

static bool parse(struct keyfile *file, const char *text, const char *more, struct fault *fault)
{
	char *whole = xformat("E2B_API_KEY=ours\n%s\n%s", text, more);
	bool ok = keyfile_parse(file, KEYFILE_KEY, whole, strlen(whole), fault);

	free(whole);
	return ok;
}

static void assert_domain(const char *text, const char *more, const char *expected)
{
	struct keyfile file = { 0 };
	struct fault fault = { 0 };

	if (!parse(&file, text, more, &fault))
		fail_msg("%s: %s", text, fault.message);
	assert_string_equal(file.secret, "ours");
	assert_string_equal(file.server.domain ? file.server.domain : "none", expected);
	keyfile_free(&file);
}

TEST(what_cannot_set_a_variable_changes_nothing_and_hides_nothing)
{
	static const char *const texts[] = {
		"# Schl\xFCssel\nNAME=Zo\xEB\n\xE4=1",
		"# E2B_DOMAIN=x\nA=1 # E2B_DOMAIN=x\nB='1'# E2B_DOMAIN=x",
		"A=it's # don't set E2B_DOMAIN=x",
		"export E2B_API_KEY E2B_DOMAIN",
		"export\tE2B_DOMAIN A=1.5 # both\nreadonly E2B_API_KEY; declare -x E2B_DEBUG",
		"export E2B_API_KEY \\\n  E2B_DOMAIN E2B_DEBUG",
		"A=1; export A E2B_DOMAIN",
		"E2B_DOMAIN",
		"unset E2B_DOMAIN E2B_DEBUG",
		"WSLENV=E2B_API_KEY/u:E2B_DOMAIN/u\nexport WSLENV+=:E2B_DEBUG",
		"PASS=E2B_API_KEY,E2B_DOMAIN\nHIDE=^(E2B_API_KEY|E2B_DOMAIN)$",
		"NOTE=set E2B_DOMAIN first; see E2B_API_URL",
		"ARGS=\"-e E2B_DOMAIN=x\"\nARG=--env=E2B_DOMAIN=x",
		"URL=https://${E2B_DOMAIN:-x}/$E2B_DEBUG\nHINT='${E2B_DOMAIN:=x}'",
		"MY_E2B_DOMAIN=x\nE2B_DOMAIN_2=x\napp.E2B_DOMAIN=x",
		"NOTE='see\nE2B_DOMAIN=x\nE2B_API_KEY=other\n'",
		"echo \"E2B_DOMAIN=$E2B_DOMAIN\"",
		"[ \"$E2B_DOMAIN\" = x ] || echo 'E2B_DOMAIN is not x'",
		": \"${E2B_API_KEY:?E2B_API_KEY is needed}\"",
		"if true; then\n  for a in b; do c; done\nelif x; then\n  y\nfi",
		"f() {\n  g\n}\ncase $A in\n  a) b ;;\nesac\nLIST=(\n  a\n)",
		"echo $((1<<2)); cat <<<text",
		"A=x<<y\nB=x(\nC={\nDIR=C:\\work\\",
		"A=the '90s\nB=\"unclosed",
	};

	EACH (text, texts) {
		assert_domain(*text, "", "none");
		assert_domain(*text, "E2B_DOMAIN='a.test'", "a.test");
	}
}

TEST(a_plain_assignment_is_read_as_each_shell_writes_it)
{
	static const char *const texts[] = {
		"export E2B_DOMAIN=a.test # ours",
		"declare -x E2B_DOMAIN=\"a.test\"\r",
		"typeset -x E2B_DOMAIN=a.test",
		"readonly E2B_DOMAIN=a.test",
		"set E2B_DOMAIN=a.test",
		"$env:E2B_DOMAIN = 'a.test';",
		"E2B_DOMAIN='a.test'; export E2B_DOMAIN",
		"A='1'; E2B_DOMAIN=a.test",
		"E2B_DOMAIN=$OLD\nE2B_DOMAIN=a.test",
	};

	EACH (text, texts)
		assert_domain(*text, "", "a.test");
}

TEST(a_server_may_be_named_in_the_block_that_has_the_key)
{
	static const char text[] = "if true; then\nE2B_API_KEY=k\nE2B_DOMAIN=a.test\nfi";
	struct keyfile file = { 0 };

	assert_true(keyfile_parse(&file, KEYFILE_KEY, text, strlen(text), &(struct fault){ 0 }));
	assert_string_equal(file.server.domain, "a.test");
	keyfile_free(&file);
}

TEST(what_may_set_a_variable_in_another_way_is_refused_with_its_line)
{
	static const struct {
		const char *text, *expected;
	} cases[] = {
		{ ": \"${E2B_DOMAIN:=x}\"", "line 2 sets" },
		{ "echo ${E2B_API_URL=x}", "line 2 sets" },
		{ "A=\"\n${E2B_DOMAIN:=x}\"", "line 3 sets" },
		{ "E2B_DOMAIN+=x", "line 2 sets" },
		{ "E2B_DOMAIN ?= x", "line 2 sets" },
		{ "export E2B_DOMAIN a.test", "line 2 sets" },
		{ "export A E2B_DOMAIN=x", "line 2 sets" },
		{ "export 'E2B_DOMAIN=x'", "line 2 sets" },
		{ "export A=\"a #b\" E2B_DOMAIN=x", "line 2 sets" },
		{ "A=1;E2B_DOMAIN=x", "line 2 sets" },
		{ "E2B_DEBUG=false E2B_DOMAIN=x", "line 2 sets" },
		{ "\"E2B_DOMAIN=x\"", "line 2 sets" },
		{ "\"E2B_DOMAIN\": \"x\"", "line 2 sets" },
		{ "- E2B_DOMAIN=x", "line 2 sets" },
		{ "setenv E2B_DOMAIN x", "line 2 sets" },
		{ "set -gx E2B_DOMAIN x", "line 2 sets" },
		{ "$env.E2B_DOMAIN = 'x'", "line 2 sets" },
		{ "read E2B_DOMAIN", "line 2 sets" },
		{ "echo hi && E2B_DOMAIN=x", "line 2 sets" },
		{ "eval \"$(echo E2B_DOMAIN=x)\"", "line 2 sets" },
		{ "E2B_DOMAIN=x\nunset E2B_DOMAIN", "line 3 sets" },
		{ "if a; then\n  E2B_DOMAIN=x\nelse\n  E2B_DOMAIN=y\nfi", "line 5 sets" },
		{ "E2B_DOMAIN=${E2B_DOMAIN:-x}", "variables are not expanded" },
		{ "E2B_API_URL=\"https://api.$DOMAIN\"", "variables are not expanded" },
		{ "E2B_DEBUG=$DEBUG", "variables are not expanded" },
		{ "E2B_DEBUG=true;", "line 2 has a space, a quote or another stray" },
		{ "E2B_DOMAIN=x make test", "line 2 has a space" },
		{ "E2B_DOMAIN=`cat domain`", "line 2 has a space" },
		{ "E2B_DEBUG=%DEBUG%", "variables are not expanded" },
		{ "E2B_DOMAIN=\\\nx", "line 2 has a space, a quote or another stray" },
	};

	EACH (row, cases) {
		struct keyfile file = { 0 };
		struct fault fault = { 0 };

		if (parse(&file, row->text, "", &fault))
			fail_msg("%s was accepted", row->text);
		assert_contains(fault.message, row->expected);
		keyfile_free(&file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(what_cannot_set_a_variable_changes_nothing_and_hides_nothing),
		SEEDED(a_plain_assignment_is_read_as_each_shell_writes_it),
		SEEDED(a_server_may_be_named_in_the_block_that_has_the_key),
		SEEDED(what_may_set_a_variable_in_another_way_is_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
