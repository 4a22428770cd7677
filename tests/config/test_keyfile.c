#include <errno.h>

#include "config/keyfile.h"
#include "support.h"

#define KEY KEYFILE_KEY
#define TOKEN KEYFILE_TOKEN

struct example {
	enum keyfile_kind kind;
	const char *text, *expected;
};

TEST(the_secret_is_found_in_each_kind_of_file)
{
	static const struct example cases[] = {
		{ KEY, "# ours\n 'anything' \n", "anything" },
		{ KEY, "E2B_API_KEY=old\nE2B_API_KEY=new", "new" },
		{ KEY, "MY_E2B_API_KEY=other\nE2B_API_KEY=ours\nE2B_API_KEY_2=other", "ours" },
		{ KEY, "E2B_API_KEY=ours\nNOTE=\"see\nE2B_API_KEY=other\"", "ours" },
		{ KEY, "e2b_1\nE2B_DOMAIN=e2b.test", "e2b_1" },
		{ KEY, "\n{\"teamApiKey\":\"old\",\"projectApiKey\":\"new\"}", "new" },
		{ KEY, "{\"teamApiKey\":\"old\",\"projectApiKey\":\"\"}", "old" },
		{ KEY, "export  E2B_API_KEY = k \nexport E2B_API_KEY", "k" },
		{ KEY, "declare -x E2B_API_KEY=\"k\"", "k" },
		{ KEY, "set E2B_API_KEY=k\rA=1", "k" },
		{ KEY, "$env:E2B_API_KEY = 'k';", "k" },
		{ KEY, "E2B_API_KEY=`k` # note\nA=${E2B_API_KEY}\necho $E2B_DOMAIN x", "k" },
		{ KEY, "A=\"slip\nE2B_API_KEY=\"k\"", "k" },
		{ KEY, "A=\"1\\\"\"\nB='2\\'\nE2B_API_KEY=k", "k" },
		{ TOKEN, "YWJj==\n", "YWJj==" },
	};

	EACH (row, cases) {
		struct keyfile file = { 0 };

		assert_true(keyfile_parse(&file, row->kind, row->text, strlen(row->text),
					  &(struct fault){ 0 }));
		assert_string_equal(file.secret, row->expected);
		keyfile_free(&file);
	}
}

TEST(a_refusal_names_the_slip_and_never_the_secret)
{
	static const struct example cases[] = {
		{ KEY, "", "has no key" },
		{ KEY, "E2B_API_KEY=c0ffee\nE2B_API_KEY=", "has no key" },
		{ KEY, "{\"accessToken\":\"c0ffee\"}", "has no key" },
		{ KEY, "{\"teamApiKey\":\"c0ffee", "cut-off JSON" },
		{ KEY, "{\"teamApiKey\":\"c0ffee\\r\\nHost: a\"}", "line break" },
		{ KEY, "e2b_c0ffee\ne2b_c0ffee", "more than one key" },
		{ KEY, "E2B_API_KEY=e2b_c0ffee\n0123", "line break" },
		{ KEY, "E2B_API_KEY=c0ffee\nE2B_DOMAIN: e2b.test", "line 2 sets an E2B_ variable" },
		{ KEY, "E2B_API_KEY=$c0ffee", "variable" },
		{ KEY, "sk_e2b_c0ffee", "access token" },
		{ KEY, "\"c0ffee", "stray character" },
		{ KEY, "\r\n\r\nE2B_API_KEY=\u201Cc0ffee\u201D", "line 3 has a curly quote" },
		{ KEY, "#\rc0ffee\u00A0", "line 2 has a curly quote or another character" },
		{ KEY, "{\"teamApiKey\":\"c0ffee\",\n\"a\":\"\xEB\"}", "line 2 is neither UTF-8" },
		{ KEY, "E2B_API_KEY=c0ffee\n\uFEFFE2B_DOMAIN=a.test", "line 2 sets an E2B_" },
		{ KEY, "E2B_API_KEY=c0ffee\nE2B_DEBUG=\u2018true\u2019",
		  "line 2 has a curly quote" },
		{ KEY, "E2B_API_KEY=c0ffee\nset \"E2B_DEBUG=true\"", "line 2 sets an E2B_" },
		{ KEY, "{\n\"teamApiKey\":\"c0ffee\",\n}\n", "line 3 is not valid JSON" },
		{ KEY, "{\n\"teamApiKey\":\"c0ffee\"}\n\n}", "line 4 is JSON with trailing junk" },
		{ TOKEN, "Bearer c0ffee", "stray character" },
		{ TOKEN, "# none\n", "has no token" },
	};

	EACH (row, cases) {
		struct keyfile file = { 0 };
		struct fault fault = { 0 };

		assert_false(keyfile_parse(&file, row->kind, row->text, strlen(row->text), &fault));
		assert_int_equal(fault.code, EINVAL);
		assert_contains(fault.message, row->expected);
		assert_null(strstr(fault.message, "c0ffee"));
		keyfile_free(&file);
	}
}

TEST(a_dotenv_file_can_name_the_server)
{
	static const char text[] = "E2B_API_URL=http://a.test\nE2B_DOMAIN=b.test\nE2B_API_KEY=k";
	struct keyfile file = { 0 };

	assert_true(keyfile_parse(&file, KEY, text, strlen(text), &(struct fault){ 0 }));
	assert_string_equal(file.server.api_url, "http://a.test");
	assert_string_equal(file.server.domain, "b.test");
	keyfile_free(&file);
}

TEST(bytes_that_were_appended_to_utf16_are_refused)
{
	static const char text[] = "\xFF\xFEk\0\n\0#\0E2B_DOMAIN=a.test\n";
	struct keyfile file = { 0 };
	struct fault fault = { 0 };

	assert_false(keyfile_parse(&file, KEY, text, sizeof(text) - 1, &fault));
	assert_contains(fault.message, "save it as UTF-8");
	keyfile_free(&file);
}

TEST(the_teams_id_is_the_one_beside_the_key)
{
	static const struct example cases[] = {
		{ KEY, "{\"projectApiKey\":\"k\",\"projectId\":\"new\",\"teamId\":\"old\"}",
		  "new" },
		{ KEY, "{\"teamApiKey\":\"k\",\"projectId\":\"new\",\"teamId\":\"old\"}", "old" },
		{ KEY, "{\"defaultTeamApiKey\":\"k\",\"defaultTeamId\":\"oldest\"}", "oldest" },
	};

	EACH (row, cases) {
		struct keyfile file = { 0 };

		assert_true(keyfile_parse(&file, row->kind, row->text, strlen(row->text),
					  &(struct fault){ 0 }));
		assert_string_equal(file.team_id, row->expected);
		keyfile_free(&file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(the_secret_is_found_in_each_kind_of_file),
		SEEDED(a_refusal_names_the_slip_and_never_the_secret),
		SEEDED(bytes_that_were_appended_to_utf16_are_refused),
		SEEDED(the_teams_id_is_the_one_beside_the_key),
		SEEDED(a_dotenv_file_can_name_the_server),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
