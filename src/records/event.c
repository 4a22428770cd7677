#include "records/event.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"

#define TYPE_PREFIX "sandbox.lifecycle."

static uint64_t hash_value(const cJSON *value)
{
	if (cJSON_IsString(value))
		return hash_string(value->valuestring);

	struct buffer text = { 0 };

	json_print_compact(&text, value);

	uint64_t hash = hash_string(text.data);

	buffer_free(&text);
	return hash;
}

/* Where the ID is missing, all of the event's text stands in for it. */
static uint64_t hash_id(const cJSON *json, const char *key)
{
	const cJSON *id = json_get(json, key);

	return hash_value(json_is_blank(id) ? json : id);
}

uint64_t event_identify(const cJSON *json)
{
	return hash_id(json, "id");
}

static int64_t read_time(const cJSON *object, const char *key, int64_t otherwise)
{
	struct timespec time;

	if (!timestamp_parse(json_get_string(object, key), &time))
		return otherwise;
	return timestamp_to_micros(time);
}

int64_t event_time(const cJSON *json, int64_t otherwise)
{
	return read_time(json, "timestamp", otherwise);
}

static enum event_kind read_kind(const cJSON *json)
{
	static const char *const types[] = {
		[EVENT_CREATED] = TYPE_PREFIX "created",
		[EVENT_RESUMED] = TYPE_PREFIX "resumed",
		[EVENT_PAUSED] = TYPE_PREFIX "paused",
		[EVENT_KILLED] = TYPE_PREFIX "killed",
	};

	for (enum event_kind kind = EVENT_CREATED; kind <= EVENT_KILLED; kind++)
		if (json_has_string(json, "type", types[kind]))
			return kind;
	return EVENT_OTHER;
}

/* The execution tells when its run began, or failing that how long it took. */
static int64_t read_run_start(const cJSON *json)
{
	const cJSON *execution = json_get(json_get(json, "eventData"), "execution");
	const cJSON *millis = json_get(execution, "execution_time");
	int64_t start = read_time(execution, "started_at", UNKNOWN_TIME);

	/* A server in Go sends the year 1 for a time that was never set. */
	if (start > 0)
		return start;
	if (!cJSON_IsRaw(millis))
		return UNKNOWN_TIME;

	int64_t end = event_time(json, UNKNOWN_TIME);
	double length = strtod(millis->valuestring, NULL) * 1000;

	if (length < 0 || length > (double)end)
		return UNKNOWN_TIME;
	return end - (int64_t)length;
}

static const char *read_build(const cJSON *json, struct string_map *builds)
{
	struct buffer cell = { 0 };

	json_print_cell(&cell, json_get(json, "sandboxBuildId"));

	const char *build = string_map_put(builds, cell.data, NULL)->key;

	buffer_free(&cell);
	return build;
}

struct event event_read(const cJSON *json, int64_t time, struct string_map *builds)
{
	const cJSON *run_id = json_get(json, "sandboxExecutionId");
	struct event event = {
		.sandbox = hash_id(json, "sandboxId"),
		.time = time,
		.run_start = read_run_start(json),
		.kind = read_kind(json),
		.has_time = event_time(json, UNKNOWN_TIME) != UNKNOWN_TIME,
	};

	if (!json_is_blank(run_id))
		event.run = (uint32_t)hash_value(run_id);
	/* The later events name the build of the sandbox's snapshot, not that of its template. */
	if (event.kind == EVENT_CREATED)
		event.build = read_build(json, builds);
	return event;
}

static void print_type(struct buffer *out, const cJSON *value)
{
	const char *type = cJSON_GetStringValue(value);
	size_t prefix_length = strlen(TYPE_PREFIX);

	if (type && text_starts_with(type, TYPE_PREFIX) && type[prefix_length] != '\0')
		text_add_line(out, type + prefix_length);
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

void event_print(struct buffer *out, const cJSON *json)
{
	const cJSON *data = json_get(json, "eventData");
	const cJSON *execution = json_get(data, "execution");
	const struct {
		const cJSON *object;
		const char *key;
		void (*print)(struct buffer *out, const cJSON *value);
	} cells[EVENT_COLUMN_COUNT] = {
		[COLUMN_TIME] = { json, "timestamp", json_print_time_cell },
		[COLUMN_SANDBOX_ID] = { json, "sandboxId", json_print_cell },
		[COLUMN_EVENT] = { json, "type", print_type },
		[COLUMN_REASON] = { data, "kill_reason", json_print_cell },
		[COLUMN_RUN_SECONDS] = { execution, "execution_time", print_millis_as_seconds },
		[COLUMN_CPU_COUNT] = { execution, "vcpu_count", json_print_cell },
		[COLUMN_MEMORY_MB] = { execution, "memory_mb", json_print_cell },
		[COLUMN_END_AT] = { data, "set_timeout", json_print_time_cell },
		[COLUMN_TEMPLATE_ID] = { json, "sandboxTemplateId", json_print_cell },
		[COLUMN_METADATA] = { data, "sandbox_metadata", print_metadata },
	};

	for (size_t i = 0; i < EVENT_COLUMN_COUNT; i++) {
		if (i > 0)
			buffer_add_char(out, '\t');
		cells[i].print(out, json_get(cells[i].object, cells[i].key));
	}
	buffer_add_char(out, '\n');
}

int event_demand_filter(struct fleet *fleet, struct demand *demand)
{
	if (!filter_may_hide_rows(&fleet->config->filter))
		return 0;
	return fleet_demand(fleet, demand);
}

/* The fleet holds only the sandboxes that pass the filters. */
static bool is_in_fleet(const struct fleet *fleet, const char *id)
{
	return listing_find(fleet->store.kept, id) || listing_find(fleet->store.gone, id);
}

enum verdict event_judge(const struct fleet *fleet, const cJSON *json)
{
	const cJSON *metadata = json_get(json_get(json, "eventData"), "sandbox_metadata");
	const char *template_id = json_get_string(json, "sandboxTemplateId");
	const char *id = json_get_string(json, "sandboxId");

	if (store_admits_template(&fleet->store, template_id) &&
	    filter_admits_metadata(&fleet->config->filter, metadata))
		return VERDICT_ADMITTED;
	if (id && is_in_fleet(fleet, id))
		return VERDICT_ADMITTED;
	if (cJSON_IsObject(metadata) && template_id)
		return VERDICT_HIDDEN;
	return VERDICT_UNDECIDED;
}
