#include <errno.h>
#include <stdio.h>

#include "fs/listing.h"
#include "support.h"

/* Single quotes in @text stand for double ones. */
static int decode(int (*decoder)(const struct buffer *, struct file_list **), const char *text,
		  struct file_list **list)
{
	struct buffer body = { 0 };

	for (; *text; text++)
		buffer_add(&body, *text == '\'' ? "\"" : text, 1);
	int error = decoder(&body, list);

	buffer_free(&body);
	return error;
}

TEST(an_entry_is_a_regular_file_only_if_nothing_says_otherwise)
{
	static const struct {
		const char *fields;
		mode_t mode;
	} cases[] = {
		{ "'type':'FILE_TYPE_FILE','permissions':'ugrwxr-x--x'", S_IFREG | 06751 },
		{ "'type':'FILE_TYPE_DIRECTORY','permissions':'dtrwxrwxrwx'", S_IFDIR | 01777 },
		{ "'type':'FILE_TYPE_FILE'", S_IFREG | 0444 },
		{ "'type':'FILE_TYPE_FILE','permissions':'Lrwxrwxrwx'", S_IFLNK | 0777 },
		{ "'type':'FILE_TYPE_FILE','isSymlink':true", S_IFLNK | 0777 },
		{ "'type':'FILE_TYPE_DIRECTORY','symlinkTarget':'/etc'", S_IFLNK | 0777 },
		{ "'type':'FILE_TYPE_SYMLINK'", S_IFLNK | 0777 },
		{ "'type':'FILE_TYPE_FILE','permissions':'prw-------'", S_IFIFO | 0600 },
		{ "'permissions':'Dcrw-------'", S_IFCHR | 0600 },
		{ "'permissions':'Drw-------'", S_IFBLK | 0600 },
		{ "'permissions':'?rw-------'", S_IFSOCK | 0600 },
	};

	EACH (row, cases) {
		char text[128];
		struct file_list *list;

		snprintf(text, sizeof(text), "{'entry':{%s}}", row->fields);
		assert_int_equal(decode(file_list_of_stat, text, &list), 0);
		assert_int_equal(list->entries[0].info.mode, row->mode);
		file_list_unref(list);
	}
}

TEST(a_size_is_exact_as_a_string_or_a_number)
{
	const char *text = "{'entries':[{'name':'c'},{'name':'b','size':9007199254740993},"
			   "{'name':'a','size':'5368709124'}]}";
	struct file_list *list;

	assert_int_equal(decode(file_list_of_directory, text, &list), 0);
	assert_int_equal(file_list_find(list, "a")->info.size, 5368709124);
	assert_int_equal(file_list_find(list, "b")->info.size, 9007199254740993);
	assert_int_equal(file_list_find(list, "c")->info.size, 0);
	assert_null(file_list_find(list, "d"));
	file_list_unref(list);
}

TEST(brackets_in_names_and_nested_values_do_not_end_an_entry)
{
	const char *text = "{ 'entries' : [ {'name':'}]\\'{','metadata':{'a':['}']}} ,"
			   "{'name':'\\\\'} ], 'more': 1 }";
	struct file_list *list;

	assert_int_equal(decode(file_list_of_directory, text, &list), 0);
	assert_int_equal(list->count, 2);
	assert_non_null(file_list_find(list, "}]\"{"));
	assert_non_null(file_list_find(list, "\\"));
	file_list_unref(list);
}

TEST(objects_outside_the_entries_never_pass_for_files)
{
	static const char *const texts[] = { "{'other':[{'name':'a'}]}",
					     "{'entries':[1],'other':[{'name':'a'}]}",
					     "{'entries':[],'other':{'a':{'name':'a'}}}" };
	struct file_list *list;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_int_equal(decode(file_list_of_directory, texts[i], &list), EIO);
}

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
		cmocka_unit_test(an_entry_is_a_regular_file_only_if_nothing_says_otherwise),
		cmocka_unit_test(a_size_is_exact_as_a_string_or_a_number),
		cmocka_unit_test(brackets_in_names_and_nested_values_do_not_end_an_entry),
		cmocka_unit_test(objects_outside_the_entries_never_pass_for_files),
		cmocka_unit_test(a_link_takes_the_shortest_way_and_never_passes_the_root),
		cmocka_unit_test(a_target_that_does_not_fit_is_never_cut_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
