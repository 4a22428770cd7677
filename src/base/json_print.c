#include "base/json_print.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"

struct layout {
	bool is_indented;
	int depth; /* how many objects and arrays are open */
};

static void print_string(struct buffer *out, const char *text, struct layout layout)
{
	buffer_add_char(out, '"');
	text_add_escaped(out, text, layout.is_indented ? ESCAPE_AS_JQ : ESCAPE_JSON);
	buffer_add_char(out, '"');
}

static void break_line(struct buffer *out, struct layout layout)
{
	if (!layout.is_indented)
		return;
	buffer_add_char(out, '\n');
	for (int level = 0; level < layout.depth; level++)
		buffer_add_string(out, "  ");
}

static void print_value(struct buffer *out, const cJSON *value, struct layout layout);

static void print_container(struct buffer *out, const cJSON *container, struct layout layout)
{
	bool is_object = cJSON_IsObject(container);
	struct layout inner = { .is_indented = layout.is_indented, .depth = layout.depth + 1 };

	buffer_add_char(out, is_object ? '{' : '[');
	for (const cJSON *child = container->child; child; child = child->next) {
		break_line(out, inner);
		if (is_object) {
			print_string(out, child->string, layout);
			buffer_add_string(out, layout.is_indented ? ": " : ":");
		}
		print_value(out, child, inner);
		if (child->next)
			buffer_add_char(out, ',');
		else
			break_line(out, layout);
	}
	buffer_add_char(out, is_object ? '}' : ']');
}

static void print_value(struct buffer *out, const cJSON *value, struct layout layout)
{
	if (cJSON_IsString(value))
		print_string(out, value->valuestring, layout);
	else if (cJSON_IsRaw(value))
		buffer_add_string(out, value->valuestring);
	else if (cJSON_IsObject(value) || cJSON_IsArray(value))
		print_container(out, value, layout);
	else if (cJSON_IsNumber(value))
		buffer_format(out, "%.15g", value->valuedouble);
	else if (cJSON_IsBool(value))
		buffer_add_string(out, cJSON_IsTrue(value) ? "true" : "false");
	else
		buffer_add_string(out, "null");
}

void json_print_pretty(struct buffer *out, const cJSON *value)
{
	print_value(out, value, (struct layout){ .is_indented = true });
}

void json_print_compact(struct buffer *out, const cJSON *value)
{
	print_value(out, value, (struct layout){ .is_indented = false });
}

void json_print_bare(struct buffer *out, const cJSON *value)
{
	if (json_is_blank(value))
		buffer_add_string(out, "");
	else if (cJSON_IsString(value))
		buffer_add_string(out, value->valuestring);
	else
		json_print_compact(out, value);
}

void json_print_line(struct buffer *out, const cJSON *value)
{
	if (cJSON_IsString(value))
		text_add_line(out, value->valuestring);
	else
		json_print_bare(out, value);
}

void json_print_joined(struct buffer *out, const cJSON *array, char separator)
{
	for (const cJSON *element = array->child; element; element = element->next) {
		json_print_line(out, element);
		if (element->next)
			buffer_add_char(out, separator);
	}
}

void json_print_cell(struct buffer *out, const cJSON *value)
{
	if (json_is_blank(value))
		buffer_add_char(out, '-');
	else
		json_print_line(out, value);
}

void json_print_time_cell(struct buffer *out, const cJSON *value)
{
	struct timespec time;

	if (timestamp_parse(cJSON_GetStringValue(value), &time))
		timestamp_print(out, time, 0);
	else
		json_print_cell(out, value);
}

void json_print_header(struct buffer *out, const char *const *columns)
{
	for (size_t i = 0; columns[i]; i++) {
		if (i > 0)
			buffer_add_char(out, '\t');
		buffer_add_string(out, columns[i]);
	}
}

static bool names_a_time(const char *column)
{
	size_t length = strlen(column);

	if (length >= 2 && strcmp(column + length - 2, "At") == 0)
		return true;
	return strcmp(column, "timestamp") == 0;
}

static void print_column(struct buffer *out, const char *column, const cJSON *value)
{
	if (names_a_time(column))
		json_print_time_cell(out, value);
	else if (!cJSON_IsArray(value))
		json_print_cell(out, value);
	else if (value->child)
		json_print_joined(out, value, ',');
	else
		buffer_add_char(out, '-');
}

void json_print_cells(struct buffer *out, const char *const *columns, const cJSON *object)
{
	for (size_t i = 0; columns[i]; i++) {
		if (i > 0)
			buffer_add_char(out, '\t');
		print_column(out, columns[i], json_get(object, columns[i]));
	}
}
