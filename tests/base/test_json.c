#include <errno.h>

#include "base/text.h"
#include "support.h"

TEST(a_tree_loses_nothing_and_has_its_keys_in_order)
{
	static const struct {
		const char *text, *expected;
	} cases[] = {
		{ "[9007199254740993,1.50,-0,1E+400]", "[9007199254740993,1.50,-0,1E+400]" },
		{ " [ '1' , 1 ,true,null]\r\n", "['1',1,true,null]" },
		{ "{'b':1,'a':{'d':1,'c':2},'B':3}", "{'B':3,'a':{'c':2,'d':1},'b':1}" },
		{ "{'a':1,'b':2,'a':3,'\\u0061':4}", "{'a':4,'b':2}" },
		{ "{'a\\u0000b':1,'a\\u0000':2,'a':3}", "{'a':3,'a\\u0000':2,'a\\u0000b':1}" },
		{ "'\\ud83d\\ude00\\/\\\\u0000'", "'\U0001F600/\\\\u0000'" },
		{ "'\\ud83dx\\ude00'", "'" TEXT_REPLACEMENT "x" TEXT_REPLACEMENT "'" },
		{ "'\xFF"
		  "1'",
		  "'" TEXT_REPLACEMENT "1'" },
		{ "'\xE2\x82'", "'" TEXT_REPLACEMENT "'" },
	};

	EACH (row, cases)
		assert_json(json(row->text), row->expected);
}

TEST(a_refusal_says_what_the_text_is)
{
	static const struct {
		const char *text, *phrase;
	} cases[] = {
		{ "", "not valid" },	  { "[1,]", "not valid" }, { "{1:2}", "not valid" },
		{ "[01]", "not valid" },  { "[1.]", "not valid" }, { "[+1]", "not valid" },
		{ "[NaN]", "not valid" }, { "[{}", "cut-off" },	   { "\"a\\", "cut-off" },
		{ "[1e", "cut-off" },	  { "[] []", "trailing" },
	};

	EACH (row, cases) {
		struct fault fault = { 0 };

		assert_null(json_parse(row->text, strlen(row->text), &fault));
		assert_int_equal(fault.code, EIO);
		assert_contains(fault.message, row->phrase);
	}
}

TEST(no_prefix_of_a_document_passes_for_one)
{
	static const char text[] = "{\"a\":[-1.5e+3,true,\"]}\\u00e9\\\"\u20AC\"],\"b\":{}}";

	for (size_t size = 1; size < sizeof(text); size++) {
		char *exact = memcpy(xmalloc(size), text, size);
		cJSON *tree = json_parse(exact, size, &(struct fault){ 0 });

		assert_int_equal(tree != NULL, size == strlen(text));
		cJSON_Delete(tree);
		free(exact);
	}
}

TEST(nesting_is_taken_up_to_the_limit)
{
	for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
		char text[2 * JSON_MAX_DEPTH + 2];
		struct fault fault = { 0 };

		memset(text, '[', depth);
		memset(text + depth, ']', depth);
		cJSON_Delete(json_parse(text, 2 * depth, &fault));
		assert_int_equal(fault.code, depth > JSON_MAX_DEPTH ? EFBIG : 0);
	}
}

TEST(members_are_found_by_exact_name_and_type)
{
	cJSON *object = json("{'a':'x','n':1}"), *array = json("['a']");

	assert_string_equal(json_get_string(object, "a"), "x");
	assert_null(json_get(object, "A"));
	assert_null(json_get_string(object, "n"));
	assert_null(json_get(array, "a"));
	assert_null(json_get(NULL, "a"));
	cJSON_Delete(object);
	cJSON_Delete(array);
}

TEST(setting_a_member_replaces_it_and_keeps_the_order)
{
	cJSON *object = json("{'b':1,'d':2}");

	json_set(object, "d", json("3"));
	json_set(object, "a", json("4"));
	json_set(object, "c", json("5"));
	assert_json(object, "{'a':4,'b':1,'c':5,'d':3}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_tree_loses_nothing_and_has_its_keys_in_order),
		SEEDED(a_refusal_says_what_the_text_is),
		SEEDED(no_prefix_of_a_document_passes_for_one),
		SEEDED(nesting_is_taken_up_to_the_limit),
		SEEDED(members_are_found_by_exact_name_and_type),
		SEEDED(setting_a_member_replaces_it_and_keeps_the_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
