#include <errno.h>

#include "config/keyfile.h"
#include "support.h"

#define KEY keyfile_parse_key
#define TOKEN keyfile_parse_token

struct example {
	bool (*parse)(struct keyfile *file, const char *data, size_t size, struct fault *fault);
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
		{ TOKEN, "YWJj==\n", "YWJj==" },
	};

	EACH (row, cases) {
		struct keyfile file = { 0 };

		assert_true(row->parse(&file, row->text, strlen(row->text), &(struct fault){ 0 }));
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
		{ KEY, "E2B_API_KEY=c0ffee\nE2B_DOMAIN: e2b.test", "E2B_DOMAIN in a form" },
		{ KEY, "E2B_API_KEY=$c0ffee", "variable" },
		{ KEY, "sk_e2b_c0ffee", "access token" },
		{ KEY, "\"c0ffee", "stray character" },
		{ TOKEN, "Bearer c0ffee", "stray character" },
		{ TOKEN, "# none\n", "has no token" },
	};

	EACH (row, cases) {
		struct keyfile file = { 0 };
		struct fault fault = { 0 };

		assert_false(row->parse(&file, row->text, strlen(row->text), &fault));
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

	assert_true(KEY(&file, text, strlen(text), &(struct fault){ 0 }));
	assert_string_equal(file.api_url, "http://a.test");
	assert_string_equal(file.domain, "b.test");
	keyfile_free(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(the_secret_is_found_in_each_kind_of_file),
		SEEDED(a_refusal_names_the_slip_and_never_the_secret),
		SEEDED(a_dotenv_file_can_name_the_server),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
