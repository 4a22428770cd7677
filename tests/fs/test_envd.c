#include "fs/envd.h"
#include "support.h"

TEST(sandboxes_share_a_host_only_on_the_services_own_domains)
{
	static const struct {
		const char *base_url, *domain, *url;
	} cases[] = {
		{ NULL, "e2b.app", "https://sandbox.e2b.app" },
		{ NULL, "e2b.dev", "https://sandbox.e2b.dev" },
		{ NULL, "e2b.pro", "https://sandbox.e2b.pro" },
		{ NULL, "e2b.app.example", "https://49983-i1.e2b.app.example" },
		{ "http://given.example", "e2b.app", "http://given.example" },
	};

	EACH (row, cases) {
		struct envd envd;
		struct fault fault;

		envd_init(&envd, NULL, NULL, "i1", SECOND);
		assert_true(envd_locate(&envd, row->base_url, row->domain, NULL, &fault));
		assert_string_equal(envd.url, row->url);
		envd_destroy(&envd);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sandboxes_share_a_host_only_on_the_services_own_domains),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
