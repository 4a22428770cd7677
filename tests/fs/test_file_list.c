#include <errno.h>
#include <stdio.h>

#include "fs/file_list.h"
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_is_a_regular_file_only_if_nothing_says_otherwise),
		cmocka_unit_test(a_size_is_exact_as_a_string_or_a_number),
		cmocka_unit_test(brackets_in_names_and_nested_values_do_not_end_an_entry),
		cmocka_unit_test(objects_outside_the_entries_never_pass_for_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
