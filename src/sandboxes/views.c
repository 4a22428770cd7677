#include "sandboxes/views.h"

#include <string.h>

#include "base/json_print.h"
#include "vfs/name.h"

static void add_step(struct buffer *out, const char *text)
{
	name_add(out, text);
	buffer_add_char(out, '/');
}

static void add_leaf(struct buffer *out, const char *group, const struct sandbox *sandbox)
{
	add_step(out, group);
	buffer_add(out, sandbox->id, strlen(sandbox->id) + 1);
}

static void add_by_state(struct buffer *out, const struct sandbox *sandbox)
{
	add_leaf(out, sandbox->state, sandbox);
}

static void add_by_template(struct buffer *out, const struct sandbox *sandbox)
{
	add_leaf(out, sandbox->template, sandbox);
}

static void add_by_metadata(struct buffer *out, const struct sandbox *sandbox)
{
	cJSON *metadata = sandbox_parse_metadata(sandbox);
	struct buffer value = { 0 };

	for (const cJSON *pair = metadata->child; pair; pair = pair->next) {
		buffer_cut(&value, 0);
		(cJSON_IsString(pair) ? json_print_bare : json_print_compact)(&value, pair);
		add_step(out, pair->string);
		add_leaf(out, value.data, sandbox);
	}
	buffer_free(&value);
	cJSON_Delete(metadata);
}

const struct view views[VIEW_COUNT] = {
	[VIEW_ALL] = { "sandboxes", .depth = 0 },
	{ "by-metadata", .depth = 2, .add_paths = add_by_metadata },
	{ "by-state", .depth = 1, .add_paths = add_by_state, .permanent = { "paused/", "running/" },
	  .of_running = "running" },
	{ "by-template", .depth = 1, .add_paths = add_by_template },
};
