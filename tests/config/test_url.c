#include <errno.h>

#include "config/url.h"
#include "support.h"

struct example {
	char *(*make)(const char *text, const char *origin, struct fault *fault);
	const char *text, *expected;
};

TEST(what_people_paste_is_collected)
{
	static const struct example cases[] = {
		{ url_from_text, " https://a.test//\r\n", "https://a.test" },
		{ url_from_text, "HTTP://[::1]:3000/a@b/", "HTTP://[::1]:3000/a@b" },
		{ url_from_domain, "a.test:8443", "https://api.a.test:8443" },
		{ url_from_domain, " https://a.test/\n", "https://api.a.test" },
	};

	EACH (row, cases) {
		char *url = row->make(row->text, "ORIGIN", &(struct fault){ 0 });

		assert_non_null(url);
		assert_string_equal(url, row->expected);
		free(url);
	}
}

TEST(a_refusal_names_the_setting_and_never_its_value)
{
	static const struct example cases[] = {
		{ url_from_text, "", "is not http" },
		{ url_from_text, "https://", "is not http" },
		{ url_from_text, "https:///hush", "is not http" },
		{ url_from_text, "hush.test", "is not http" },
		{ url_from_text, "ftp://hush.test", "is not http" },
		{ url_from_text, "https://me:hush@a.test", "password" },
		{ url_from_text, "https://a.test?key=hush", "stray" },
		{ url_from_text, "https://a.test/#hush", "stray" },
		{ url_from_text, "https://a.test/\r\nhush", "stray" },
		{ url_from_domain, "hush@a.test", "password" },
	};

	EACH (row, cases) {
		struct fault fault = { 0 };

		assert_null(row->make(row->text, "ORIGIN", &fault));
		assert_int_equal(fault.code, EINVAL);
		assert_contains(fault.message, "ORIGIN");
		assert_contains(fault.message, row->expected);
		assert_null(strstr(fault.message, "hush"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(what_people_paste_is_collected),
		SEEDED(a_refusal_names_the_setting_and_never_its_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
