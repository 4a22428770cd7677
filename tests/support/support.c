#include "support.h"

#include <stdio.h>

#include "base/json_print.h"

static uint64_t random_state;

int random_reset(void **state)
{
	(void)state;
	random_state = 1;
	return 0;
}

size_t random_below(size_t bound)
{
	random_state = random_state * 6364136223846793005 + 1442695040888963407;
	return (size_t)(random_state >> 33) % bound;
}

static void swap_quotes(char *text, char from, char to)
{
	while ((text = strchr(text, from)))
		*text = to;
}

cJSON *json(const char *text)
{
	char *quoted = xstrdup(text);
	struct fault fault;

	swap_quotes(quoted, '\'', '"');
	cJSON *tree = json_parse(quoted, strlen(quoted), &fault);

	free(quoted);
	if (!tree)
		fail_msg("%s is %s", text, fault.message);
	return tree;
}

cJSON *json_format(const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	int size = vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	assert_in_range(size, 1, sizeof(text) - 1);
	return json(text);
}

void check_text(struct buffer *actual, const char *expected, const char *file, int line)
{
	buffer_add_string(actual, "");
	_assert_string_equal(actual->data, expected, file, line);
	_assert_true(actual->size == strlen(expected), "the text has no NUL", file, line);
	buffer_free(actual);
}

void check_json(cJSON *actual, const char *expected, const char *file, int line)
{
	struct buffer text = { 0 };

	json_print_compact(&text, actual);
	cJSON_Delete(actual);
	swap_quotes(text.data, '"', '\'');
	check_text(&text, expected, file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
	if (strstr(text, part))
		return;
	print_error("\"%s\" lacks \"%s\"\n", text, part);
	_fail(file, line);
}

void add_word(struct buffer *out, const char *word, size_t size)
{
	buffer_add_string(out, out->size ? " " : "");
	buffer_add(out, word, size);
}
