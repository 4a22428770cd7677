#include "fleet/template_filter.h"

#include <stdlib.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"

/* Past this many, no more refused IDs are remembered, and any ID may have been refused. */
#define MOST_REFUSED 10000

void template_filter_destroy(struct template_filter *templates)
{
	string_map_free(&templates->ids, NULL);
	string_map_free(&templates->resolved, NULL);
	string_map_free(&templates->refused, NULL);
}

/* An ID may be any text, so unlike an alias it is not cut at a slash. */
static bool is_named_by_id(const struct filter *filter, const char *id)
{
	for (size_t i = 0; i < filter->templates.count; i++) {
		const char *name = filter->templates.items[i];

		if (strcasecmp(name, id) == 0 || strcasecmp(text_last_name(name), id) == 0)
			return true;
	}
	return false;
}

bool template_filter_admits(const struct template_filter *templates, const char *id)
{
	if (!templates->filter->templates.count)
		return true;
	if (!id)
		return false;
	return is_named_by_id(templates->filter, id) || string_map_find(&templates->ids, id);
}

static bool is_full(const struct template_filter *templates)
{
	return string_map_count(&templates->refused) >= MOST_REFUSED;
}

static bool may_have_refused(const struct template_filter *templates, const char *id)
{
	return is_full(templates) || string_map_find(&templates->refused, id);
}

static void admit(struct template_filter *templates, const char *id)
{
	if (template_filter_admits(templates, id))
		return;
	string_map_put(&templates->ids, id, NULL);
	if (may_have_refused(templates, id))
		templates->has_missed_rows = true;
}

void template_filter_resolve(struct template_filter *templates, const char *name, const char *id)
{
	string_map_put(&templates->resolved, name, NULL);
	admit(templates, id);
}

/* Lends the templateID of @row, or gives NULL if it has none that is text. */
static const char *id_in(const cJSON *row)
{
	const char *id = json_get_string(row, "templateID");

	return id && *id ? id : NULL;
}

static bool is_resolved(const struct template_filter *templates, const char *alias)
{
	char *name = xstrdup(text_last_name(alias));

	text_lower_ascii(name);

	bool found = string_map_find(&templates->resolved, name) != NULL;

	free(name);
	return found;
}

void template_filter_learn(struct template_filter *templates, const cJSON *row, bool is_news)
{
	if (!templates->filter->templates.count)
		return;

	const char *alias = json_get_string(row, "alias");
	const char *id = id_in(row);

	if (!id || !filter_names_template(templates->filter, alias))
		return;
	if (template_filter_admits(templates, id))
		return;
	if (!is_resolved(templates, alias))
		admit(templates, id);
	else if (is_news && !may_have_refused(templates, id))
		templates->may_have_moved = true;
}

bool template_filter_admits_row(struct template_filter *templates, const cJSON *row)
{
	if (!templates->filter->templates.count)
		return true;

	const char *id = id_in(row);

	if (!id)
		return filter_names_template(templates->filter, json_get_string(row, "alias"));
	if (template_filter_admits(templates, id))
		return true;
	if (!is_full(templates))
		string_map_put(&templates->refused, id, NULL);
	return false;
}
