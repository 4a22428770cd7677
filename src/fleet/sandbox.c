#include "fleet/sandbox.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"

const struct field sandbox_fields[] = {
	{ .name = "alias", .key = "alias" },
	{ .name = "clientID", .key = "clientID" },
	{ .name = "cpuCount", .key = "cpuCount" },
	{ .name = "diskSizeMB", .key = "diskSizeMB" },
	{ .name = "endAt", .key = "endAt" },
	{ .name = "envdVersion", .key = "envdVersion" },
	{ .name = "memoryMB", .key = "memoryMB" },
	{ .name = "metadata.json", .key = "metadata", .none = "{}" },
	{ .name = "sandboxID", .key = "sandboxID" },
	{ .name = "startedAt", .key = "startedAt" },
	{ .name = "state", .key = "state" },
	{ .name = "template", .key = "template" },
	{ .name = "templateID", .key = "templateID" },
	{ .name = "volumeMounts.json", .key = "volumeMounts", .none = "[]" },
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

/* An old server sends no state, and knows only running sandboxes. */
static void add_state(struct buffer *text, const cJSON *row)
{
	const cJSON *state = json_get(row, "state");

	if (json_is_blank(state))
		buffer_add_string(text, "running");
	else
		json_print_bare(text, state);
}

static void add_template(struct buffer *text, const cJSON *row)
{
	const char *alias = json_get_string(row, "alias");
	bool has_alias = alias && *alias;

	json_print_bare(text, json_get(row, has_alias ? "alias" : "templateID"));
}

/* Allocates a sandbox with all its strings in one block, to keep a large fleet small. */
static struct sandbox *allocate_with_strings(cJSON *row)
{
	struct buffer text = { 0 };

	buffer_add_string(&text, json_get_string(row, "sandboxID"));
	size_t state_at = next_string(&text);

	add_state(&text, row);
	size_t template_id_at = next_string(&text);

	json_print_bare(&text, json_get(row, "templateID"));
	size_t template_at = next_string(&text);

	add_template(&text, row);
	json_set(row, "template", cJSON_CreateString(text.data + template_at));
	size_t row_at = next_string(&text);

	json_print_compact(&text, row);
	/* If this member lived on with the row, it would lie between this sandbox and the next, and
	 * later leave a hole there. That costs a large listing a tenth more memory. */
	json_remove(row, "template");

	struct sandbox *sandbox = xzalloc(sizeof(*sandbox) + text.size + 1);

	memcpy(sandbox->id, text.data, text.size);
	buffer_free(&text);
	sandbox->state = sandbox->id + state_at;
	sandbox->template_id = sandbox->id + template_id_at;
	sandbox->template = sandbox->id + template_at;
	sandbox->row = sandbox->id + row_at;
	return sandbox;
}

struct sandbox *sandbox_new(cJSON *row)
{
	struct sandbox *sandbox = allocate_with_strings(row);

	sandbox->refs = 1;
	sandbox->seen = LONG_AGO;
	sandbox->running = strcmp(sandbox->state, "running") == 0;
	sandbox->paused = strcmp(sandbox->state, "paused") == 0;
	timestamp_parse(json_get_string(row, "startedAt"), &sandbox->started);
	if (!timestamp_parse(json_get_string(row, "endAt"), &sandbox->ends))
		sandbox->ends = sandbox->started;
	return sandbox;
}

struct sandbox *sandbox_new_ended(const struct sandbox *last, struct timespec time)
{
	cJSON *row = sandbox_parse_row(last);

	json_set(row, "state", cJSON_CreateString("gone"));

	struct sandbox *ended = sandbox_new(row);

	sandbox_inherit(ended, last, time);
	cJSON_Delete(row);
	return ended;
}

struct sandbox *sandbox_ref(struct sandbox *sandbox)
{
	sandbox->refs++;
	return sandbox;
}

void sandbox_unref(struct sandbox *sandbox)
{
	if (!sandbox)
		return;
	assert(sandbox->refs > 0);
	sandbox->refs--;
	if (sandbox->refs)
		return;
	free(sandbox->changed);
	free(sandbox);
}

cJSON *sandbox_parse_row(const struct sandbox *sandbox)
{
	cJSON *row = json_parse_own(sandbox->row);

	return row ? row : cJSON_CreateObject();
}

const cJSON *sandbox_metadata_in(const cJSON *row)
{
	static const cJSON none = { .type = cJSON_Object };
	const cJSON *metadata = json_get(row, "metadata");

	return cJSON_IsObject(metadata) ? metadata : &none;
}

static void print_field(struct buffer *text, const struct field *field,
			const struct sandbox *sandbox, const cJSON *row)
{
	const cJSON *value = json_get(row, field->key);
	bool is_json = field->none != NULL;
	size_t start = text->size;

	if (strcmp(field->key, "state") == 0) /* an old server's row has none */
		text_add_line(text, sandbox->state);
	else if (!is_json)
		json_print_line(text, value);
	else if (value && !cJSON_IsNull(value))
		json_print_pretty(text, value);
	else
		buffer_add_string(text, field->none);
	if (text->size > start)
		buffer_add_char(text, '\n');
}

void sandbox_print_fields(const struct sandbox *sandbox, struct buffer *text,
			  uint32_t offsets[static FIELD_COUNT + 1])
{
	cJSON *row = sandbox_parse_row(sandbox);

	buffer_cut(text, 0);
	offsets[0] = 0;
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		print_field(text, &sandbox_fields[i], sandbox, row);
		offsets[i + 1] = (uint32_t)text->size; /* the limits on a reply keep it in range */
	}
	cJSON_Delete(row);
}

unsigned sandbox_field_number(const char *name)
{
	unsigned number = 0;

	while (strcmp(sandbox_fields[number].name, name) != 0) {
		number++;
		assert(number < FIELD_COUNT);
	}
	return number;
}

/* The files of all the fields of one version. */
struct printed_fields {
	struct buffer text;
	uint32_t offsets[FIELD_COUNT + 1];
};

static bool is_same_field(const struct printed_fields *left, const struct printed_fields *right,
			  size_t number)
{
	size_t left_at = left->offsets[number], right_at = right->offsets[number];
	size_t size = left->offsets[number + 1] - left_at;

	if (size != right->offsets[number + 1] - right_at)
		return false;
	return memcmp(left->text.data + left_at, right->text.data + right_at, size) == 0;
}

void sandbox_inherit(struct sandbox *sandbox, const struct sandbox *old, struct timespec time)
{
	struct printed_fields before = { 0 }, after = { 0 };
	/* Only a resume moves startedAt on, so that reveals a pause too. */
	bool has_resumed = sandbox_start_micros(sandbox) > sandbox_start_micros(old);

	sandbox->has_snapshot = old->has_snapshot || old->paused || has_resumed;
	sandbox->changed = xrealloc(sandbox->changed, FIELD_COUNT * sizeof(time));
	sandbox_print_fields(old, &before.text, before.offsets);
	sandbox_print_fields(sandbox, &after.text, after.offsets);
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		if (is_same_field(&before, &after, i))
			sandbox->changed[i] = sandbox_changed(old, sandbox_fields[i].name);
		else
			sandbox->changed[i] = time;
	}
	buffer_free(&before.text);
	buffer_free(&after.text);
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
	if (sandbox_start_micros(left) != sandbox_start_micros(right))
		return false;
	if (left->paused || right->paused)
		return left->paused == right->paused;
	return timestamp_to_micros(left->ends) == timestamp_to_micros(right->ends);
}

bool sandbox_is_step_back(const struct sandbox *old, const struct sandbox *new)
{
	if (sandbox_start_micros(new) != sandbox_start_micros(old))
		return sandbox_start_micros(new) < sandbox_start_micros(old);
	if (new->paused || old->paused)
		return new->paused != old->paused;
	return timestamp_to_micros(new->ends) < timestamp_to_micros(old->ends);
}

bool sandbox_is_confirmed_by(const struct sandbox *kept, const struct sandbox *found)
{
	return !kept->hidden && strcmp(kept->row, found->row) == 0;
}
