#include "fs/envd_listing.h"
#include "support.h"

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
		cJSON *body = json_format("{'entry':{%s}}", row->fields);
		struct envd_listing *listing = envd_listing_of_stat(body);

		assert_int_equal(listing->entries[0].mode, row->mode);
		envd_listing_unref(listing);
		cJSON_Delete(body);
	}
}

TEST(a_size_is_exact_as_a_string_or_a_number)
{
	cJSON *body = json("{'entries':[{'name':'c'},{'name':'b','size':9007199254740993},"
			   "{'name':'a','size':'5368709124'}]}");
	struct envd_listing *listing = envd_listing_of_directory(body);

	assert_int_equal(envd_listing_find(listing, "a")->size, 5368709124);
	assert_int_equal(envd_listing_find(listing, "b")->size, 9007199254740993);
	assert_int_equal(envd_listing_find(listing, "c")->size, 0);
	assert_null(envd_listing_find(listing, "d"));
	envd_listing_unref(listing);
	cJSON_Delete(body);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_is_a_regular_file_only_if_nothing_says_otherwise),
		cmocka_unit_test(a_size_is_exact_as_a_string_or_a_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
