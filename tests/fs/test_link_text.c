#include "base/buffer.h"
#include "fs/link_text.h"
#include "support.h"

static void assert_rewritten(const char *path, const char *target, const char *expected)
{
	char text[PATH_MAX];

	file_link_text(path, target, text);
	assert_string_equal(text, expected);
}

TEST(a_link_takes_the_shortest_way_and_never_passes_the_root)
{
	static const struct {
		const char *path, *target, *text;
	} cases[] = {
		{ "/a/b/l", "/a/b/c", "c" },
		{ "/a/b/l", "/a/bc", "../bc" },
		{ "/a/b/l", "/a/b", "." },
		{ "/a/b/l", "/", "../.." },
		{ "/l", "/", "." },
		{ "/l", "/../../etc", "etc" },
		{ "/a/l", "../../../etc//./x/", "../etc/x" },
		{ "/a/l", "b/../../c", "../c" },
		{ "/a/l", "...", "..." },
		{ "/a/l", NULL, BROKEN_LINK_TEXT },
		{ "/a/l", "/a/l", BROKEN_LINK_TEXT },
	};

	EACH (row, cases)
		assert_rewritten(row->path, row->target, row->text);
}

TEST(a_target_that_does_not_fit_is_never_cut_short)
{
	struct buffer target = { 0 };

	while (target.size < PATH_MAX - 3)
		buffer_add_string(&target, "/n");
	assert_rewritten("/l", target.data, target.data + 1);
	assert_rewritten("/a/l", target.data, BROKEN_LINK_TEXT);

	buffer_cut(&target, 0);
	buffer_format(&target, "/%0*d", NAME_MAX + 1, 0);
	assert_rewritten("/l", target.data, BROKEN_LINK_TEXT);
	buffer_free(&target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_link_takes_the_shortest_way_and_never_passes_the_root),
		cmocka_unit_test(a_target_that_does_not_fit_is_never_cut_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
