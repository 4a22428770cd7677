/* The parser of json.h. cJSON handles the grammar. A pass before it applies the limits, and
 * rewrites the input that cJSON would cut short, round, refuse or wrongly accept. A pass after it
 * restores the numbers and sorts the keys. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

/* A number goes through cJSON as a string that starts with this byte, which UTF-8 never has. */
#define NUMBER_MARK "\xFF"
#define ESCAPE_SIZE 6	   /* of \uXXXX */
#define MALLOC_OVERHEAD 24 /* the most that a small block takes beyond its size */

/* cJSON's allocator takes no context, so it finds here what to do when memory is short. */
static enum memory_mode {
	MEMORY_UNCLAIMED, /* our own data: allocation cannot fail, as in alloc.h */
	MEMORY_CLAIMED,	  /* a server's text is being parsed, and each allocation is claimed */
	MEMORY_DENIED,	  /* one of those has failed, so the parse fails */
} memory_mode;

struct scan {
	const char *at, *end;
	const char *copied; /* the input before this point has been copied to .out */
	struct buffer out;
	long depth, values;
};

static void *allocate(size_t size)
{
	if (memory_mode == MEMORY_UNCLAIMED)
		return xmalloc(size);
	void *block = memory_claim(size + MALLOC_OVERHEAD) ? malloc(size) : NULL;

	if (!block)
		memory_mode = MEMORY_DENIED;
	return block;
}

/* With our allocator, no caller needs to check what cJSON_Create...() returns. */
__attribute__((constructor)) static void use_our_allocator(void)
{
	cJSON_InitHooks(&(cJSON_Hooks){ .malloc_fn = allocate, .free_fn = free });
}

static void emit(struct scan *scan, const char *data, size_t size)
{
	switch (memory_mode) {
	case MEMORY_UNCLAIMED:
		buffer_add(&scan->out, data, size);
		break;
	case MEMORY_CLAIMED:
		if (!buffer_try_add(&scan->out, data, size))
			memory_mode = MEMORY_DENIED;
		break;
	case MEMORY_DENIED:
		break;
	}
}

/* Puts @text in place of the next @size bytes. */
static void substitute(struct scan *scan, size_t size, const char *text)
{
	emit(scan, scan->copied, (size_t)(scan->at - scan->copied));
	emit(scan, text, strlen(text));
	scan->at += size;
	scan->copied = scan->at;
}

static size_t bytes_left(const struct scan *scan)
{
	return (size_t)(scan->end - scan->at);
}

static bool malformed(struct fault *fault)
{
	return fail(fault, EIO, "not valid JSON");
}

static bool cut_off(struct fault *fault)
{
	return fail(fault, EIO, "cut-off JSON");
}

/* Returns the UTF-16 unit of the \uXXXX that is @offset bytes ahead, or -1. */
static long escaped_unit(const struct scan *scan, size_t offset)
{
	char digits[5] = { 0 };

	if (bytes_left(scan) < offset + ESCAPE_SIZE || memcmp(scan->at + offset, "\\u", 2) != 0)
		return -1;
	memcpy(digits, scan->at + offset + 2, 4);
	if (strspn(digits, "0123456789abcdefABCDEF") != 4)
		return -1;
	return strtol(digits, NULL, 16);
}

static bool is_high_surrogate(long unit)
{
	return unit >= 0xD800 && unit <= 0xDBFF;
}

static bool is_low_surrogate(long unit)
{
	return unit >= 0xDC00 && unit <= 0xDFFF;
}

static void scan_unicode_escape(struct scan *scan)
{
	long unit = escaped_unit(scan, 0);

	if (unit < 0) /* cJSON would read bad digits as \u0000 */
		substitute(scan, 2, TEXT_REPLACEMENT);
	else if (unit == 0)
		substitute(scan, ESCAPE_SIZE, TEXT_NUL);
	else if (is_high_surrogate(unit) && is_low_surrogate(escaped_unit(scan, ESCAPE_SIZE)))
		scan->at += ESCAPE_SIZE + ESCAPE_SIZE;
	else if (is_high_surrogate(unit) || is_low_surrogate(unit))
		substitute(scan, ESCAPE_SIZE, TEXT_REPLACEMENT);
	else
		scan->at += ESCAPE_SIZE;
}

static void scan_escape(struct scan *scan)
{
	if (bytes_left(scan) < 2)
		scan->at = scan->end;
	else if (scan->at[1] == 'u')
		scan_unicode_escape(scan);
	else
		scan->at += 2;
}

static void scan_utf8(struct scan *scan)
{
	bool valid;
	size_t length = text_measure_utf8(scan->at, bytes_left(scan), &valid);

	if (valid)
		scan->at += length;
	else
		substitute(scan, length, TEXT_REPLACEMENT);
}

static bool scan_string(struct scan *scan, struct fault *fault)
{
	scan->at++;
	while (scan->at < scan->end && *scan->at != '"') {
		unsigned char byte = (unsigned char)*scan->at;

		if (byte == '\\')
			scan_escape(scan);
		else if (byte == '\0')
			substitute(scan, 1, TEXT_NUL);
		else if (byte >= 0x80)
			scan_utf8(scan);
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

static bool skip_number(struct scan *scan)
{
	skip_one_of(scan, "-");
	if (!skip_one_of(scan, "0") && !skip_digits(scan))
		return false;
	if (skip_one_of(scan, ".") && !skip_digits(scan))
		return false;
	if (!skip_one_of(scan, "eE"))
		return true;
	skip_one_of(scan, "+-");
	return skip_digits(scan);
}

static bool scan_number(struct scan *scan, struct fault *fault)
{
	substitute(scan, 0, "\"" NUMBER_MARK);
	if (!skip_number(scan))
		return scan->at == scan->end ? cut_off(fault) : malformed(fault);
	substitute(scan, 0, "\"");
	return true;
}

/* Passes a byte outside strings and numbers, and applies the limits. */
static bool scan_punctuation(struct scan *scan, struct fault *fault)
{
	switch (*scan->at++) {
	case '[':
	case '{':
		scan->depth++;
		scan->values++;
		break;
	case ']':
	case '}':
		scan->depth--;
		break;
	case ',':
		scan->values++;
		break;
	default:
		break;
	}
	if (scan->depth > JSON_MAX_DEPTH)
		return fail(fault, EFBIG, "past the nesting limit of %d levels", JSON_MAX_DEPTH);
	if (scan->values > JSON_MAX_VALUES)
		return fail(fault, EFBIG, "past the limit of %d JSON values", JSON_MAX_VALUES);
	return true;
}

static bool scan_token(struct scan *scan, struct fault *fault)
{
	unsigned char byte = (unsigned char)*scan->at;

	if (byte == '"')
		return scan_string(scan, fault);
	if (byte == '-' || isdigit(byte))
		return scan_number(scan, fault);
	return scan_punctuation(scan, fault);
}

static bool rewrite(struct scan *scan, struct fault *fault)
{
	while (scan->at < scan->end)
		if (!scan_token(scan, fault))
			return false;
	if (scan->depth > 0)
		return cut_off(fault);
	substitute(scan, 0, ""); /* copies the rest */
	return memory_mode != MEMORY_DENIED;
}

static bool is_marked_number(const char *text)
{
	return text && text[0] == NUMBER_MARK[0];
}

/* Restores the numbers and sorts the keys. Returns false if a number stood in place of a key. */
static bool normalise(cJSON *value)
{
	bool is_sorted = true;

	if (is_marked_number(value->valuestring)) {
		memmove(value->valuestring, value->valuestring + 1, strlen(value->valuestring));
		value->type = cJSON_Raw;
	}
	for (cJSON *child = value->child; child; child = child->next) {
		const char *key = child->string; /* NULL in an array */

		if (is_marked_number(key) || !normalise(child))
			return false;
		if (key && child->next && text_compare(key, child->next->string) >= 0)
			is_sorted = false;
	}
	if (!is_sorted)
		json_sort(value);
	return true;
}

static cJSON *build_tree(const struct buffer *text, struct fault *fault)
{
	const char *rest = NULL;
	cJSON *root = cJSON_ParseWithOpts(text->data, &rest, false);

	if (!root || !normalise(root))
		malformed(fault);
	else if (rest + strspn(rest, " \t\r\n") != text->data + text->size)
		fault_set(fault, EIO, "JSON with trailing junk after it");
	else
		return root;
	cJSON_Delete(root);
	return NULL;
}

static cJSON *parse(const char *data, size_t size, struct fault *fault)
{
	struct scan scan = { .at = data, .end = data + size, .copied = data, .values = 1 };
	cJSON *root = NULL;

	if (rewrite(&scan, fault))
		root = build_tree(&scan.out, fault);
	buffer_free(&scan.out);
	return root;
}

static size_t length_of(const char *text)
{
	return text ? strlen(text) + MALLOC_OVERHEAD : 0;
}

/* Returns about how much memory it takes to copy @value, or to print it indented. */
static size_t cost_of_copy(const cJSON *value, size_t indentation)
{
	size_t cost = MAX(sizeof(*value) + MALLOC_OVERHEAD, 2 * indentation);

	cost += length_of(value->string) + length_of(value->valuestring);
	for (const cJSON *child = value->child; child; child = child->next)
		cost += cost_of_copy(child, indentation + 2);
	return cost;
}

/* Callers go on to copy or print the tree with allocations that cannot fail. So there must be room
 * for that too. */
cJSON *json_parse(const char *data, size_t size, struct fault *fault)
{
	memory_mode = MEMORY_CLAIMED;
	cJSON *root = parse(data, size, fault);

	if (root && !memory_claim(cost_of_copy(root, 0)))
		memory_mode = MEMORY_DENIED;
	if (memory_mode == MEMORY_DENIED) {
		cJSON_Delete(root);
		root = NULL;
		fault_set(fault, ENOMEM, "too large for the memory that is left");
	}
	memory_mode = MEMORY_UNCLAIMED;
	return root;
}

cJSON *json_parse_own(const char *text)
{
	struct fault unused;

	return parse(text, strlen(text), &unused);
}
