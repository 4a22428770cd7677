#include "fleet/sandbox.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/map.h"
#include "base/text.h"
#include "base/timestamp.h"

struct change {
	uint64_t field; /* the hash of its name */
	struct timespec time;
};

/* Only a sandbox that has changed has one. */
struct history {
	struct timespec origin;
	VECTOR(struct change) changes;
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

/* The row has the text already, so point into it. */
static struct span find_metadata(const char *row_text, const cJSON *metadata)
{
	struct buffer text = { 0 };

	if (!cJSON_IsObject(metadata))
		return (struct span){ "{}", 2 };
	json_print_compact(&text, metadata);
	struct span span = { strstr(row_text, text.data), text.size };

	buffer_free(&text);
	return span;
}

struct sandbox *sandbox_new(cJSON *row)
{
	const cJSON *state = json_get(row, "state"), *alias = json_get(row, "alias");
	struct buffer text = { 0 };

	buffer_add_string(&text, sandbox_id_in(row));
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
	sandbox->metadata = find_metadata(sandbox->row, json_get(row, "metadata"));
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

static void history_free(struct history *history)
{
	if (history)
		free(history->changes.items);
	free(history);
}

void sandbox_unref(struct sandbox *sandbox)
{
	if (!sandbox || --sandbox->refs)
		return;
	history_free(sandbox->history);
	free(sandbox);
}

static cJSON *parse_our_own(const char *data, size_t size)
{
	struct fault unused;
	cJSON *tree = json_parse(data, size, &unused);

	return tree ? tree : cJSON_CreateObject();
}

cJSON *sandbox_parse_row(const struct sandbox *sandbox)
{
	return parse_our_own(sandbox->row, strlen(sandbox->row));
}

cJSON *sandbox_parse_metadata(const struct sandbox *sandbox)
{
	return parse_our_own(sandbox->metadata.data, sandbox->metadata.size);
}

static struct change *find_change(const struct history *history, uint64_t field)
{
	for (size_t i = 0; i < history->changes.count; i++)
		if (history->changes.items[i].field == field)
			return &history->changes.items[i];
	return NULL;
}

/* A pause turns absent metadata into {}, and an alias of "" into none. No file shows that. */
static char *comparable(const cJSON *value)
{
	struct buffer text = { 0 };

	if (value && (value->child || !(cJSON_IsObject(value) || cJSON_IsArray(value))))
		json_print_bare(&text, value);
	return buffer_take(&text);
}

static void note_if_changed(struct history *history, const cJSON *field, const cJSON *other_row,
			    struct timespec time)
{
	char *ours = comparable(field), *theirs = comparable(json_get(other_row, field->string));
	struct change change = { hash_string(field->string), time };

	if (strcmp(ours, theirs) != 0) {
		struct change *earlier = find_change(history, change.field);

		if (earlier)
			*earlier = change;
		else
			VECTOR_PUSH(&history->changes, change);
	}
	free(ours);
	free(theirs);
}

/* Far more than the API has; it keeps a row of countless fields from costing their square. */
#define MOST_TRACKED_FIELDS 256

void sandbox_succeed(struct sandbox *sandbox, const struct sandbox *old, struct timespec time)
{
	cJSON *rows[] = { sandbox_parse_row(sandbox), sandbox_parse_row(old) };
	struct history *history = xzalloc(sizeof(*history));

	history->origin = old->history ? old->history->origin : old->started;
	for (size_t i = 0; old->history && i < old->history->changes.count; i++)
		VECTOR_PUSH(&history->changes, old->history->changes.items[i]);

	/* Both ways, as a field may have come or gone. */
	for (size_t side = 0; side < COUNT_OF(rows); side++) {
		const cJSON *field = rows[side]->child;

		for (int n = 0; field && n < MOST_TRACKED_FIELDS; n++, field = field->next)
			note_if_changed(history, field, rows[!side], time);
	}
	cJSON_Delete(rows[0]);
	cJSON_Delete(rows[1]);
	history_free(sandbox->history);
	sandbox->history = history;
	sandbox->has_snapshot = old->has_snapshot || old->paused;
}

struct timespec sandbox_changed(const struct sandbox *sandbox, const char *field)
{
	if (!sandbox->history)
		return sandbox->started;
	const struct change *change = find_change(sandbox->history, hash_string(field));

	return change ? change->time : sandbox->history->origin;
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
