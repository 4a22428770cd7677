#include "config/dotenv.h"
#include "support.h"

#define BYTES(literal) literal, sizeof(literal) - 1

TEST(any_encoding_and_pasted_punctuation_become_ascii)
{
	static const struct {
		const char *data;
		size_t size;
		const char *expected;
	} cases[] = {
		{ BYTES(""), "" },
		{ BYTES("k\rl\x1A"), "k\nl\n" },
		{ BYTES("\uFEFF\u201Ck\u201D\u00A0\u2018l\u2019\u200B"), " 'k' 'l' " },
		{ BYTES("\xFF\xFEk\0\r\0"), " k\n" },
		{ BYTES("\xFE\xFF\0k\x20\x1C"), " k'" },
		{ BYTES("k\0l\0m"), "kl" },
		{ BYTES("\0k\0l"), "kl" },
	};

	EACH (row, cases) {
		char *text = dotenv_decode(row->data, row->size);

		assert_string_equal(text, row->expected);
		free(text);
	}
}

TEST(lines_are_read_as_shells_and_loaders_agree)
{
	static const struct {
		const char *text, *expected;
	} cases[] = {
		{ "\n  # A=1\n\t\n#", "" },
		{ "A=1\nB = 2 \nC=\nD=x=y", "A<1>B<2>C<>D<x=y>" },
		{ "export  A=1\ndeclare -x B=\"2\"\nset C=3\n$env:D = '4'", "A<1>B<2>C<3>D<4>" },
		{ "exported=1", "exported<1>" },
		{ "A=1#2 # note\nB=# note\nC='3 # 4' # note", "A<1#2>B<>C<3 # 4>" },
		{ "A=\"1\nB=2\"\nC=`3`;", "A<1\nB=2>C<3>" },
		{ "A=\"1\\\"\"\nB='2\\'", "A<1\\\">B<2\\>" },
		{ "A=\"slip\nB=\"2\"", "A<\"slip>B<2>" },
		{ " alone \n'quoted'\n=x", "<alone><quoted><=x>" },
	};

	EACH (row, cases) {
		char *text = xstrdup(row->text), *rest = text;
		struct buffer found = { 0 };
		struct dotenv_line line;

		while (dotenv_next(&rest, true, &line))
			buffer_format(&found, "%s<%s>", line.name ? line.name : "", line.value);
		assert_text(&found, row->expected);
		free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(any_encoding_and_pasted_punctuation_become_ascii),
		SEEDED(lines_are_read_as_shells_and_loaders_agree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
