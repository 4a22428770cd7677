#include "records/event.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/reply.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"

#define TYPE_PREFIX "sandbox.lifecycle."
/* An alias seldom moves to another template. */
#define ALIAS_LIFETIME (60 * SECOND)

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

void event_print(struct buffer *out, const cJSON *event)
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

static void ask_alias(struct resource *resource, nanos now)
{
	char *path = xformat("/templates/aliases/%s", resource->item.key);

	for (char *letter = path; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	resource_ask(resource, path, 0, now);
}

/* The route has no answer for an unknown name, or for another team's template such as "base". */
static int take_alias(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct fleet *fleet = resource->pool->owner;
	bool is_unknown = reply->status == 400 || reply->status == 403 || reply->status == 404;

	(void)tag, (void)now;
	store_note_template(&fleet->store, reply->body);
	return is_unknown || reply->fault.code == EOPNOTSUPP ? 0 : reply->fault.code;
}

static const struct route alias_route = {
	"alias", redact_nothing, cJSON_IsString, "a template's ID", .member = "templateID",
};

static const struct resource_type alias_type = {
	ask_alias, take_alias, take_alias, .route = &alias_route, .lifetime = ALIAS_LIFETIME,
};

int event_demand_filter(struct pool *pool, struct demand *demand)
{
	const struct filter *filter = &pool->cache->config->filter;
	int answer = filter_may_hide_rows(filter) ? fleet_demand(pool->owner, demand) : 0;

	for (size_t i = 0; i < filter->templates.count; i++) {
		const char *name = basename(filter->templates.items[i]);
		struct resource *alias;

		if (!text_consists_of(name, TEXT_ALPHANUMERIC "_-"))
			continue;
		int found = resource_get(pool, &alias_type, name, demand, &alias);

		answer = answer ? answer : found;
	}
	return answer;
}

enum verdict event_judge(const struct fleet *fleet, const cJSON *event)
{
	const struct filter *filter = &fleet->config->filter;
	const cJSON *metadata = json_get(json_get(event, "eventData"), "sandbox_metadata");
	const char *id = json_get_string(event, "sandboxId");
	const char *template = json_get_string(event, "sandboxTemplateId");
	bool template_passes = store_admits_template(&fleet->store, template);

	if ((template_passes && filter_admits_metadata(filter, metadata)) ||
	    (id && (listing_find(fleet->store.kept, id) || listing_find(fleet->store.gone, id))))
		return EVENT_ADMITTED;
	return cJSON_IsObject(metadata) && template ? EVENT_HIDDEN : EVENT_UNDECIDED;
}
