/* What parses is as json.h describes it, and survives being printed in either layout. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "fuzz.h"

static void check_tree(const cJSON *value, int depth)
{
	REQUIRE(depth <= JSON_MAX_DEPTH);
	REQUIRE(!cJSON_IsNumber(value));
	if (cJSON_IsRaw(value))
		REQUIRE(text_consists_of(value->valuestring, "0123456789+-.eE"));
	for (const cJSON *child = value->child; child; child = child->next) {
		if (cJSON_IsObject(value) && child->next)
			REQUIRE(text_compare(child->string, child->next->string) < 0);
		check_tree(child, depth + 1);
	}
}

static bool same_string(const char *left, const char *right)
{
	return left && right ? strcmp(left, right) == 0 : left == right;
}

static bool same_tree(const cJSON *left, const cJSON *right)
{
	for (; left && right; left = left->next, right = right->next)
		if (left->type != right->type || !same_string(left->string, right->string) ||
		    !same_string(left->valuestring, right->valuestring) ||
		    !same_tree(left->child, right->child))
			return false;
	return left == right;
}

static void check_round_trip(const cJSON *tree, void (*print)(struct buffer *, const cJSON *))
{
	struct buffer text = { 0 };
	struct fault fault;

	print(&text, tree);
	cJSON *again = json_parse(text.data, text.size, &fault);

	REQUIRE(same_tree(tree, again));
	cJSON_Delete(again);
	buffer_free(&text);
}

static void check_one_line(const cJSON *tree, void (*print)(struct buffer *, const cJSON *))
{
	struct buffer text = { 0 };

	print(&text, tree);
	REQUIRE(text.size && strlen(text.data) == text.size && is_printable(text.data, ""));
	buffer_free(&text);
}

static void check_as_document(const uint8_t *data, size_t size)
{
	struct fault fault = { 0 };
	cJSON *tree = json_parse((const char *)data, size, &fault);

	if (!tree) {
		REQUIRE((fault.code == EIO || fault.code == EFBIG) && *fault.message);
		return;
	}
	check_tree(tree, 0);
	check_round_trip(tree, json_print_compact);
	check_round_trip(tree, json_print_pretty);
	check_one_line(tree, json_print_compact);
	check_one_line(tree, json_print_cell);
	cJSON_Delete(tree);
}

static void check_as_string(const uint8_t *data, size_t size)
{
	char *text = as_text(data, size);
	cJSON *string = cJSON_CreateString(text);

	check_round_trip(string, json_print_compact);
	check_round_trip(string, json_print_pretty);
	cJSON_Delete(string);
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_as_document(data, size);
	check_as_string(data, size);
	return 0;
}
