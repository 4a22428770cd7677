#include "base/json_print.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"

#define COMPACT (-1) /* in place of a depth */

static void print_string(struct buffer *out, const char *text, int depth)
{
	buffer_add_char(out, '"');
	text_add_escaped(out, text, depth == COMPACT ? ESCAPE_JSON : ESCAPE_AS_JQ);
	buffer_add_char(out, '"');
}

static void break_line(struct buffer *out, int depth)
{
	if (depth == COMPACT)
		return;
	buffer_add_char(out, '\n');
	while (depth-- > 0)
		buffer_add_string(out, "  ");
}

static void print_value(struct buffer *out, const cJSON *value, int depth);

static void print_container(struct buffer *out, const cJSON *container, int depth)
{
	bool object = cJSON_IsObject(container);
	int inner = depth == COMPACT ? COMPACT : depth + 1;

	buffer_add_char(out, object ? '{' : '[');
	for (const cJSON *child = container->child; child; child = child->next) {
		break_line(out, inner);
		if (object) {
			print_string(out, child->string, depth);
			buffer_add_string(out, depth == COMPACT ? ":" : ": ");
		}
		print_value(out, child, inner);
		if (child->next)
			buffer_add_char(out, ',');
		else
			break_line(out, depth);
	}
	buffer_add_char(out, object ? '}' : ']');
}

static void print_value(struct buffer *out, const cJSON *value, int depth)
{
	if (cJSON_IsString(value))
		print_string(out, value->valuestring, depth);
	else if (cJSON_IsRaw(value))
		buffer_add_string(out, value->valuestring);
	else if (cJSON_IsObject(value) || cJSON_IsArray(value))
		print_container(out, value, depth);
	else if (cJSON_IsNumber(value))
		buffer_format(out, "%.15g", value->valuedouble);
	else if (cJSON_IsBool(value))
		buffer_add_string(out, cJSON_IsTrue(value) ? "true" : "false");
	else
		buffer_add_string(out, "null");
}

void json_print_pretty(struct buffer *out, const cJSON *value)
{
	print_value(out, value, 0);
}

void json_print_compact(struct buffer *out, const cJSON *value)
{
	print_value(out, value, COMPACT);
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
	for (; *columns; columns++)
		buffer_format(out, "%s%s", *columns, columns[1] ? "\t" : "");
}

void json_print_cells(struct buffer *out, const char *const *columns, const cJSON *object)
{
	for (; *columns; columns++) {
		const cJSON *value = json_get(object, *columns);
		const char *suffix = strstr(*columns, "At");

		if ((suffix && !suffix[2]) || strcmp(*columns, "timestamp") == 0)
			json_print_time_cell(out, value);
		else if (!cJSON_IsArray(value))
			json_print_cell(out, value);
		else if (value->child)
			json_print_joined(out, value, ',');
		else
			buffer_add_char(out, '-');
		buffer_add_string(out, columns[1] ? "\t" : "");
	}
}
