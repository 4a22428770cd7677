#include "fleet/sandbox.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"

/* clang-format off */
#define FIELD(key) { key, key, NULL }
#define JSON_FIELD(key, none) { key ".json", key, none }
/* clang-format on */

const struct field sandbox_fields[] = {
	FIELD("alias"),	     FIELD("clientID"),
	FIELD("cpuCount"),   FIELD("diskSizeMB"),
	FIELD("endAt"),	     FIELD("envdVersion"),
	FIELD("memoryMB"),   JSON_FIELD("metadata", "{}"),
	FIELD("sandboxID"),  FIELD("startedAt"),
	FIELD("state"),	     FIELD("template"),
	FIELD("templateID"), JSON_FIELD("volumeMounts", "[]"),
};

bool sandbox_id_is_usable(const char *id)
{
	return text_consists_of(id, TEXT_ALPHANUMERIC "-_") && strlen(id) <= NAME_MAX;
}

const char *sandbox_id_in(const cJSON *row)
{
	const char *id = json_get_string(row, "sandboxID");

	return id && sandbox_id_is_usable(id) ? id : NULL;
}

/* Ends the string that @text has so far, and returns where the next one begins. */
static size_t next_string(struct buffer *text)
{
	buffer_add_char(text, '\0');
	return text->size;
}

struct sandbox *sandbox_new(cJSON *row)
{
	const cJSON *state = json_get(row, "state"), *alias = json_get(row, "alias");
	struct buffer text = { 0 };

	buffer_add_string(&text, json_get_string(row, "sandboxID"));
	size_t state_at = next_string(&text);

	json_print_bare(&text, state);
	buffer_add_string(&text, json_is_blank(state) ? "running" : "");
	size_t template_at = next_string(&text);
	bool has_alias = cJSON_IsString(alias) && !json_is_blank(alias);

	json_print_bare(&text, has_alias ? alias : json_get(row, "templateID"));
	json_set(row, "template", cJSON_CreateString(text.data + template_at));
	size_t row_at = next_string(&text);

	json_print_compact(&text, row);

	struct sandbox *sandbox = xzalloc(sizeof(*sandbox) + text.size + 1);

	memcpy(sandbox->id, text.data, text.size);
	buffer_free(&text);
	sandbox->refs = 1;
	sandbox->seen = LONG_AGO;
	sandbox->state = sandbox->id + state_at;
	sandbox->template = sandbox->id + template_at;
	sandbox->row = sandbox->id + row_at;
	sandbox->running = strcmp(sandbox->state, "running") == 0;
	sandbox->paused = strcmp(sandbox->state, "paused") == 0;
	timestamp_parse(json_get_string(row, "startedAt"), &sandbox->started);
	if (!timestamp_parse(json_get_string(row, "endAt"), &sandbox->ends))
		sandbox->ends = sandbox->started;
	return sandbox;
}

struct sandbox *sandbox_ref(struct sandbox *sandbox)
{
	sandbox->refs++;
	return sandbox;
}

void sandbox_unref(struct sandbox *sandbox)
{
	if (!sandbox || --sandbox->refs)
		return;
	free(sandbox->changed);
	free(sandbox);
}

cJSON *sandbox_parse_row(const struct sandbox *sandbox)
{
	struct fault unused;
	cJSON *row = json_parse(sandbox->row, strlen(sandbox->row), &unused);

	return row ? row : cJSON_CreateObject();
}

const cJSON *sandbox_metadata_in(const cJSON *row)
{
	static const cJSON none = { .type = cJSON_Object };
	const cJSON *metadata = json_get(row, "metadata");

	return cJSON_IsObject(metadata) ? metadata : &none;
}

void sandbox_print_fields(const struct sandbox *sandbox, struct buffer *text,
			  uint32_t offsets[static FIELD_COUNT + 1])
{
	cJSON *row = sandbox_parse_row(sandbox);

	buffer_cut(text, 0);
	offsets[0] = 0;
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		const struct field *field = &sandbox_fields[i];
		const cJSON *value = json_get(row, field->key);

		if (strcmp(field->key, "state") == 0) /* an older server's row has none */
			text_add_line(text, sandbox->state);
		else if (!field->none)
			json_print_line(text, value);
		else if (value && !cJSON_IsNull(value))
			json_print_pretty(text, value);
		else
			buffer_add_string(text, field->none);
		buffer_add_string(text, text->size > offsets[i] ? "\n" : "");
		offsets[i + 1] = (uint32_t)text->size; /* the limits on a reply keep it in range */
	}
	cJSON_Delete(row);
}

unsigned sandbox_field_number(const char *name)
{
	unsigned number = 0;

	while (strcmp(sandbox_fields[number].name, name) != 0)
		number++;
	return number;
}

void sandbox_inherit(struct sandbox *sandbox, const struct sandbox *old, struct timespec time)
{
	struct buffer before = { 0 }, after = { 0 };
	uint32_t from[FIELD_COUNT + 1], to[FIELD_COUNT + 1];

	sandbox_print_fields(old, &before, from);
	sandbox_print_fields(sandbox, &after, to);
	sandbox->changed = xrealloc(sandbox->changed, FIELD_COUNT * sizeof(time));
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		size_t size = to[i + 1] - to[i];
		bool same = size == from[i + 1] - from[i] &&
			    memcmp(before.data + from[i], after.data + to[i], size) == 0;

		sandbox->changed[i] = same ? sandbox_changed(old, sandbox_fields[i].name) : time;
	}
	buffer_free(&before);
	buffer_free(&after);
	/* Only a resume moves startedAt on, so that reveals a pause too. */
	sandbox->has_snapshot = old->has_snapshot || old->paused ||
				sandbox_start_micros(sandbox) > sandbox_start_micros(old);
}

struct timespec sandbox_changed(const struct sandbox *sandbox, const char *name)
{
	return sandbox->changed ? sandbox->changed[sandbox_field_number(name)] : sandbox->started;
}

int64_t sandbox_start_micros(const struct sandbox *sandbox)
{
	return timestamp_to_micros(sandbox->started);
}

bool sandbox_same_phase(const struct sandbox *left, const struct sandbox *right)
{
	return left->paused == right->paused &&
	       sandbox_start_micros(left) == sandbox_start_micros(right) &&
	       (left->paused ||
		timestamp_to_micros(left->ends) == timestamp_to_micros(right->ends));
}
