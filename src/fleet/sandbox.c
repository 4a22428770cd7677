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

/* Far more than the API has; it keeps a row of countless fields from costing their square. */
#define MOST_TRACKED_FIELDS 256

/* When the fields of a row last changed. Only a sandbox that has changed has this. */
struct changes {
	struct timespec origin; /* the time for every other field */
	size_t count;
	struct change {
		uint64_t field; /* the hash of its name */
		struct timespec time;
	} items[];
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

void sandbox_unref(struct sandbox *sandbox)
{
	if (!sandbox || --sandbox->refs)
		return;
	free(sandbox->changes);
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

/* Returns the place of @field in @changes, or their count. */
static size_t find_change(const struct changes *changes, uint64_t field)
{
	size_t at = 0;

	while (at < changes->count && changes->items[at].field != field)
		at++;
	return at;
}

static void set_change(struct changes **changes, struct change change)
{
	size_t at = find_change(*changes, change.field);

	if (at == (*changes)->count) {
		*changes = xrealloc(*changes, sizeof(**changes) + (at + 1) * sizeof(change));
		(*changes)->count++;
	}
	(*changes)->items[at] = change;
}

/* A pause turns absent metadata into {}, and an alias of "" into none. No file shows that. */
static char *comparable(const cJSON *value)
{
	struct buffer text = { 0 };

	if (value && (value->child || !(cJSON_IsObject(value) || cJSON_IsArray(value))))
		json_print_bare(&text, value);
	return buffer_take(&text);
}

void sandbox_succeed(struct sandbox *sandbox, const struct sandbox *old, struct timespec time)
{
	cJSON *rows[] = { sandbox_parse_row(sandbox), sandbox_parse_row(old) };
	struct changes *changes = xzalloc(sizeof(*changes));

	changes->origin = old->changes ? old->changes->origin : old->started;
	for (size_t i = 0; old->changes && i < old->changes->count; i++)
		set_change(&changes, old->changes->items[i]);
	/* Both ways, as a field may have come or gone. */
	for (size_t side = 0; side < COUNT_OF(rows); side++) {
		const cJSON *field = rows[side]->child;

		for (int n = 0; field && n < MOST_TRACKED_FIELDS; n++, field = field->next) {
			char *ours = comparable(field);
			char *theirs = comparable(json_get(rows[!side], field->string));

			if (strcmp(ours, theirs) != 0)
				set_change(&changes,
					   (struct change){ hash_string(field->string), time });
			free(ours);
			free(theirs);
		}
	}
	cJSON_Delete(rows[0]);
	cJSON_Delete(rows[1]);
	free(sandbox->changes);
	sandbox->changes = changes;
	/* Only a resume moves startedAt on, so that reveals a pause too. */
	sandbox->has_snapshot = old->has_snapshot || old->paused ||
				sandbox_start_micros(sandbox) > sandbox_start_micros(old);
}

struct timespec sandbox_changed(const struct sandbox *sandbox, const char *field)
{
	const struct changes *changes = sandbox->changes;

	if (!changes)
		return sandbox->started;
	size_t at = find_change(changes, hash_string(field));

	return at < changes->count ? changes->items[at].time : changes->origin;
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
