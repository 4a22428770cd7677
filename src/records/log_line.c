#include "records/log_line.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"

static void print_level(struct buffer *out, const char *level)
{
	if (!level || !text_consists_of(level, TEXT_ALPHANUMERIC))
		level = "info";
	for (const char *letter = level; *letter; letter++)
		buffer_add_char(out, (char)toupper((unsigned char)*letter));
}

/* Whether @value reads as one word without quotes around it. */
static bool is_plain_word(const cJSON *value)
{
	const char *text = cJSON_GetStringValue(value);

	return text && text[0] != '\0' && !strpbrk(text, " \"");
}

static void print_field(struct buffer *out, const cJSON *field)
{
	buffer_add_char(out, ' ');
	text_add_line(out, field->string);
	buffer_add_char(out, '=');
	if (is_plain_word(field))
		text_add_line(out, field->valuestring);
	else
		json_print_compact(out, field);
}

/* The service's log collector adds these to every entry, with the same values each time. */
static bool is_constant(const cJSON *field)
{
	static const char *const names[] = {
		"buildID", "category", "envID", "sandboxID", "service", "teamID",
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(field->string, names[i]) == 0)
			return true;
	return false;
}

/* The constant fields come last, where they are least in a reader's way. */
static void print_fields(struct buffer *out, const cJSON *fields)
{
	if (!cJSON_IsObject(fields))
		return;
	for (const cJSON *field = fields->child; field; field = field->next)
		if (!is_constant(field))
			print_field(out, field);
	for (const cJSON *field = fields->child; field; field = field->next)
		if (is_constant(field))
			print_field(out, field);
}

void log_line_print(struct buffer *out, const cJSON *entry, struct timespec time)
{
	const cJSON *build_step = json_get(entry, "step");

	timestamp_print(out, time, 3);
	buffer_add_char(out, ' ');
	print_level(out, json_get_string(entry, "level"));
	buffer_add_char(out, ' ');
	json_print_line(out, json_get(entry, "message"));
	if (!json_is_blank(build_step))
		print_field(out, build_step);
	print_fields(out, json_get(entry, "fields"));
	buffer_add_char(out, '\n');
}
