#include "records/history_line.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"

#define TYPE_PREFIX "sandbox.lifecycle."

static void print_type(struct buffer *out, const cJSON *value)
{
	const char *type = cJSON_GetStringValue(value);

	if (type && text_starts_with(type, TYPE_PREFIX) && type[strlen(TYPE_PREFIX)])
		text_add_line(out, type + strlen(TYPE_PREFIX));
	else
		json_print_cell(out, value);
}

static void print_millis_as_seconds(struct buffer *out, const cJSON *value)
{
	if (cJSON_IsRaw(value))
		buffer_format(out, "%.3f", strtod(value->valuestring, NULL) / 1000);
	else
		json_print_cell(out, NULL);
}

static void print_metadata(struct buffer *out, const cJSON *value)
{
	if (cJSON_IsObject(value))
		json_print_compact(out, value);
	else
		buffer_add_string(out, "{}");
}

void history_line_print(struct buffer *out, const cJSON *event)
{
	const cJSON *data = json_get(event, "eventData"), *run = json_get(data, "execution");
	const struct {
		const cJSON *value;
		void (*print)(struct buffer *out, const cJSON *value);
	} cells[] = {
		{ json_get(event, "timestamp"), json_print_time_cell },
		{ json_get(event, "sandboxId"), json_print_cell },
		{ json_get(event, "type"), print_type },
		{ json_get(data, "kill_reason"), json_print_cell },
		{ json_get(run, "execution_time"), print_millis_as_seconds },
		{ json_get(run, "vcpu_count"), json_print_cell },
		{ json_get(run, "memory_mb"), json_print_cell },
		{ json_get(data, "set_timeout"), json_print_time_cell },
		{ json_get(event, "sandboxTemplateId"), json_print_cell },
		{ json_get(data, "sandbox_metadata"), print_metadata },
	};

	for (size_t i = 0; i < COUNT_OF(cells); i++) {
		cells[i].print(out, cells[i].value);
		buffer_add_char(out, i + 1 < COUNT_OF(cells) ? '\t' : '\n');
	}
}
