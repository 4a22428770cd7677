/* cJSON handles the grammar. A pass before it applies the limits, and rewrites the input that cJSON
 * would cut short, round, refuse or wrongly accept. A pass after it sorts the keys. */
#include "base/json.h"

#include <ctype.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

/* A number goes through cJSON as a string that starts with this byte, which UTF-8 never has. */
#define NUMBER_MARK '\xFF'
#define ESCAPE_SIZE 6 /* \uXXXX */

struct scan {
	const char *at, *end;
	const char *copied; /* the input before this point has been copied to .out */
	struct buffer out;
};

static bool malformed(struct fault *fault)
{
	return fail(fault, EIO, "not valid JSON");
}

static bool cut_off(struct fault *fault)
{
	return fail(fault, EIO, "cut-off JSON");
}

/* Puts @text in place of the next @size bytes. */
static void substitute(struct scan *scan, size_t size, const char *text)
{
	buffer_add(&scan->out, scan->copied, (size_t)(scan->at - scan->copied));
	buffer_add_string(&scan->out, text);
	scan->copied = scan->at += size;
}

/* Returns the UTF-16 unit of the \uXXXX that is @offset bytes ahead, or -1. */
static long escaped_unit(const struct scan *scan, size_t offset)
{
	char digits[5] = { 0 };

	if ((size_t)(scan->end - scan->at) < offset + ESCAPE_SIZE ||
	    memcmp(scan->at + offset, "\\u", 2) != 0)
		return -1;
	memcpy(digits, scan->at + offset + 2, 4);
	return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static void scan_escape(struct scan *scan)
{
	long unit = escaped_unit(scan, 0);

	if (scan->end - scan->at < 2)
		scan->at = scan->end;
	else if (unit == 0)
		substitute(scan, ESCAPE_SIZE, TEXT_NUL);
	else if (unit < 0 && scan->at[1] == 'u') /* cJSON would read bad digits as \u0000 */
		substitute(scan, 2, TEXT_REPLACEMENT);
	else if (unit < 0xD800 || unit > 0xDFFF)
		scan->at += 2;
	else if (unit < 0xDC00 && (escaped_unit(scan, ESCAPE_SIZE) & ~0x3FFL) == 0xDC00)
		scan->at += ESCAPE_SIZE + ESCAPE_SIZE;
	else
		substitute(scan, ESCAPE_SIZE, TEXT_REPLACEMENT);
}

static void scan_unusual_byte(struct scan *scan)
{
	bool valid;
	size_t length = text_measure_utf8(scan->at, (size_t)(scan->end - scan->at), &valid);

	if (!valid || !*scan->at)
		substitute(scan, length, valid ? TEXT_NUL : TEXT_REPLACEMENT);
	else
		scan->at += length;
}

static bool scan_string(struct scan *scan, struct fault *fault)
{
	for (scan->at++; scan->at < scan->end && *scan->at != '"';) {
		if (*scan->at == '\\')
			scan_escape(scan);
		else if ((signed char)*scan->at <= 0)
			scan_unusual_byte(scan);
		else
			scan->at++;
	}
	if (scan->at == scan->end)
		return cut_off(fault);
	scan->at++;
	return true;
}

static bool skip_one_of(struct scan *scan, const char *choices)
{
	if (scan->at == scan->end || !*scan->at || !strchr(choices, *scan->at))
		return false;
	scan->at++;
	return true;
}

static bool skip_digits(struct scan *scan)
{
	const char *first = scan->at;

	while (scan->at < scan->end && isdigit((unsigned char)*scan->at))
		scan->at++;
	return scan->at != first;
}

static bool scan_number(struct scan *scan, struct fault *fault)
{
	substitute(scan, 0, (char[]){ '"', NUMBER_MARK, '\0' });
	skip_one_of(scan, "-");
	bool valid = skip_one_of(scan, "0") || skip_digits(scan);

	if (valid && skip_one_of(scan, "."))
		valid = skip_digits(scan);
	if (valid && skip_one_of(scan, "eE")) {
		skip_one_of(scan, "+-");
		valid = skip_digits(scan);
	}
	substitute(scan, 0, "\"");
	return valid || (scan->at == scan->end ? cut_off(fault) : malformed(fault));
}

static bool rewrite(struct scan *scan, struct fault *fault)
{
	long depth = 0, values = 1;

	while (scan->at < scan->end) {
		char byte = *scan->at;

		if (byte == '"' || byte == '-' || isdigit((unsigned char)byte)) {
			if (!(byte == '"' ? scan_string : scan_number)(scan, fault))
				return false;
			continue;
		}
		bool opens = byte == '[' || byte == '{';

		scan->at++;
		depth += opens - (byte == ']' || byte == '}');
		values += opens || byte == ',';
		if (depth > JSON_MAX_DEPTH)
			return fail(fault, EFBIG, "past the nesting limit of %d levels",
				    JSON_MAX_DEPTH);
		if (values > JSON_MAX_VALUES)
			return fail(fault, EFBIG, "past the limit of %d JSON values",
				    JSON_MAX_VALUES);
	}
	substitute(scan, 0, "");
	return depth <= 0 || cut_off(fault);
}

struct member {
	cJSON *value;
	size_t position;
};

static int compare_members(const void *a, const void *b)
{
	const struct member *left = a, *right = b;
	int order = text_compare(left->value->string, right->value->string);

	return order ? order : left->position < right->position ? -1 : 1;
}

void json_sort(cJSON *object)
{
	VECTOR(struct member) members = { 0 };
	size_t position = 0;

	for (cJSON *value; (value = cJSON_DetachItemFromArray(object, 0));)
		VECTOR_PUSH(&members, ((struct member){ value, position++ }));
	VECTOR_SORT(&members, compare_members);
	for (size_t i = 0; i < members.count; i++) {
		cJSON *value = members.items[i].value;

		if (i + 1 < members.count &&
		    strcmp(value->string, members.items[i + 1].value->string) == 0)
			cJSON_Delete(value);
		else
			cJSON_AddItemToArray(object, value); /* keeps the key it has */
	}
	free(members.items);
}

/* Restores the numbers and sorts the keys. Returns false if a number stood in place of a key. */
static bool normalise(cJSON *value)
{
	bool sorted = true;

	if (cJSON_IsString(value) && value->valuestring[0] == NUMBER_MARK) {
		memmove(value->valuestring, value->valuestring + 1, strlen(value->valuestring));
		value->type = cJSON_Raw;
	}
	for (cJSON *child = value->child; child; child = child->next) {
		if (!normalise(child) || (child->string && child->string[0] == NUMBER_MARK))
			return false;
		if (child->string && child->next)
			sorted = sorted && text_compare(child->string, child->next->string) < 0;
	}
	if (!sorted)
		json_sort(value);
	return true;
}

static bool check_tree(cJSON *root, const char *rest, const char *end, struct fault *fault)
{
	if (!root || !normalise(root))
		return malformed(fault);
	return rest + strspn(rest, " \t\r\n") == end ||
	       fail(fault, EIO, "JSON with trailing junk after it");
}

/* malloc() would scatter each tree over the gaps in a large heap, and cache misses would then take
 * a third of the time to list a fleet. So the small blocks of one tree are kept for the next. Those
 * in pool N hold 16 N + 8 bytes, as glibc's do. */
static struct pool {
	size_t count;
	void *blocks[4096];
} pools[6];

static void *take_block(size_t size)
{
	size_t pool = MAX((size + 7) / 16, 1);

	return pool < COUNT_OF(pools) && pools[pool].count ? pools[pool].blocks[--pools[pool].count]
							   : xmalloc(size);
}

static void keep_block(void *block)
{
#ifndef __SANITIZE_ADDRESS__ /* a block that is kept would hide a use after free */
	size_t pool = (malloc_usable_size(block) - 8) / 16;

	if (pool < COUNT_OF(pools) && pools[pool].count < COUNT_OF(pools->blocks)) {
		pools[pool].blocks[pools[pool].count++] = block;
		return;
	}
#endif
	free(block);
}

/* With our allocator, cJSON fails for bad syntax alone, and no caller needs to check its
 * allocations. */
__attribute__((constructor)) static void use_our_allocator(void)
{
	cJSON_InitHooks(&(cJSON_Hooks){ take_block, keep_block });
}

cJSON *json_parse(const char *data, size_t size, struct fault *fault)
{
	struct scan scan = { .at = data, .end = data + size, .copied = data };
	cJSON *root = NULL;

	if (rewrite(&scan, fault)) {
		const char *rest = NULL;

		root = cJSON_ParseWithOpts(scan.out.data, &rest, false);
		if (!check_tree(root, rest, scan.out.data + scan.out.size, fault)) {
			cJSON_Delete(root);
			root = NULL;
		}
	}
	buffer_free(&scan.out);
	return root;
}

/* cJSON's own search calls strcmp() for every member, which takes a tenth of the time to list a
 * fleet. */
cJSON *json_get(const cJSON *object, const char *key)
{
	cJSON *member = cJSON_IsObject(object) ? object->child : NULL;

	while (member && (member->string[0] != key[0] || strcmp(member->string, key) != 0))
		member = member->next;
	return member;
}

const char *json_get_string(const cJSON *object, const char *key)
{
	const cJSON *value = json_get(object, key);

	return value && cJSON_IsString(value) ? value->valuestring : NULL;
}

void json_remove(cJSON *object, const char *key)
{
	cJSON_Delete(cJSON_DetachItemViaPointer(object, json_get(object, key)));
}

void json_set(cJSON *object, const char *key, cJSON *value)
{
	json_remove(object, key);
	cJSON_AddItemToObject(object, key, value);
	/* Move the members that sort after @key to the end. cJSON_AddItemToArray() keeps keys. */
	for (cJSON *member = object->child, *next; member != value; member = next) {
		next = member->next;
		if (text_compare(member->string, key) > 0)
			cJSON_AddItemToArray(object, cJSON_DetachItemViaPointer(object, member));
	}
}

bool json_is_blank(const cJSON *value)
{
	return !value || cJSON_IsNull(value) || (cJSON_IsString(value) && !*value->valuestring);
}

bool json_has_string(const cJSON *object, const char *key, const char *value)
{
	const char *found = json_get_string(object, key);

	return found && strcmp(found, value) == 0;
}

void json_set_text(cJSON *object, const char *key, const char *text)
{
	cJSON *value = text ? cJSON_CreateString(text) : cJSON_CreateNull();
	char *name = xstrdup(key);

	text_repair_utf8(name);
	if (text)
		text_repair_utf8(value->valuestring);
	json_set(object, name, value);
	free(name);
}
