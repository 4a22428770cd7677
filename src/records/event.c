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

static bool admits_template(const struct event_filter *filter, const char *id)
{
	const struct filter *wanted = &filter->fleet->config->filter;

	for (size_t i = 0; id && i < filter->template_ids.count; i++)
		if (strcmp(filter->template_ids.items[i], id) == 0)
			return true;
	return !wanted->templates.count || filter_names_template(wanted, id);
}

static void note_template(struct event_filter *filter, const cJSON *object)
{
	const char *id = json_get_string(object, "templateID");

	if (id && !admits_template(filter, id))
		VECTOR_PUSH(&filter->template_ids, xstrdup(id));
}

/* Only the sandboxes that *@known lacks are parsed, as a listing can be large. */
static void note_templates(struct event_filter *filter, struct listing **known,
			   struct listing *listing)
{
	for (size_t i = 0; listing != *known && i < listing->count; i++) {
		if (*known && listing_find(*known, listing->sandboxes[i]->id))
			continue;
		cJSON *row = sandbox_parse_row(listing->sandboxes[i]);

		note_template(filter, row);
		cJSON_Delete(row);
	}
	listing_ref(listing);
	listing_unref(*known);
	*known = listing;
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
	(void)tag, (void)now;
	note_template(resource->pool->owner, reply->body);
	return reply->fault.code == EOPNOTSUPP || reply->status == 400 || reply->status == 403 ||
			       reply->status == 404
		       ? 0
		       : reply->fault.code;
}

static const struct route alias_route = {
	"alias", redact_nothing, cJSON_IsString, "a template's ID", .member = "templateID",
};

static const struct resource_type alias_type = {
	ask_alias, take_alias, take_alias, .route = &alias_route, .lifetime = ALIAS_LIFETIME,
};

void event_filter_init(struct event_filter *filter, struct fleet *fleet)
{
	*filter = (struct event_filter){ .fleet = fleet };
	pool_init(&filter->aliases, fleet->cache, SIZE_MAX, filter);
}

void event_filter_destroy(struct event_filter *filter)
{
	pool_destroy(&filter->aliases);
	for (size_t i = 0; i < filter->template_ids.count; i++)
		free(filter->template_ids.items[i]);
	free(filter->template_ids.items);
	listing_unref(filter->existing);
	listing_unref(filter->ended);
}

int event_filter_demand(struct event_filter *filter, struct demand *demand)
{
	const struct filter *wanted = &filter->fleet->config->filter;
	int answer = filter_may_hide_rows(wanted) ? fleet_demand(filter->fleet, demand) : 0;

	for (size_t i = 0; i < wanted->templates.count; i++) {
		const char *name = wanted->templates.items[i];
		struct resource *alias;
		int found =
			text_consists_of(name, TEXT_ALPHANUMERIC "_-")
				? resource_get(&filter->aliases, &alias_type, name, demand, &alias)
				: 0;

		answer = answer ? answer : found;
	}
	if (wanted->templates.count) {
		note_templates(filter, &filter->existing, filter->fleet->store.kept);
		note_templates(filter, &filter->ended, filter->fleet->store.gone);
	}
	return answer;
}

enum verdict event_filter_judge(const struct event_filter *filter, const cJSON *event)
{
	const struct fleet *fleet = filter->fleet;
	const cJSON *metadata = json_get(json_get(event, "eventData"), "sandbox_metadata");
	const char *id = json_get_string(event, "sandboxId");
	const char *template = json_get_string(event, "sandboxTemplateId");

	if ((filter_admits_metadata(&fleet->config->filter, metadata) &&
	     admits_template(filter, template)) ||
	    (id && (listing_find(fleet->store.kept, id) || listing_find(fleet->store.gone, id))))
		return EVENT_ADMITTED;
	return cJSON_IsObject(metadata) && template ? EVENT_HIDDEN : EVENT_UNDECIDED;
}
