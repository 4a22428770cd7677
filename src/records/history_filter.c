#include "records/history_filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "fleet/filter.h"

void history_filter_destroy(struct history_filter *filter)
{
	for (size_t i = 0; i < filter->template_ids.count; i++)
		free(filter->template_ids.items[i]);
	free(filter->template_ids.items);
	listing_unref(filter->existing);
	listing_unref(filter->ended);
}

static bool admits_template(const struct history_filter *filter, const char *id)
{
	for (size_t i = 0; id && i < filter->template_ids.count; i++)
		if (strcmp(filter->template_ids.items[i], id) == 0)
			return true;
	return !filter->filter->templates.count || filter_names_template(filter->filter, id);
}

static void note_template(struct history_filter *filter, const struct sandbox *sandbox)
{
	cJSON *row = sandbox_parse_row(sandbox);
	const char *id = json_get_string(row, "templateID");

	if (id && !admits_template(filter, id))
		VECTOR_PUSH(&filter->template_ids, xstrdup(id));
	cJSON_Delete(row);
}

/* Only the sandboxes that *@known lacks are parsed, as a listing can be large. */
static void learn(struct history_filter *filter, struct listing **known, struct listing *listing)
{
	if (*known == listing)
		return;
	for (size_t i = 0; filter->filter->templates.count && i < listing->count; i++)
		if (!*known || !listing_find(*known, listing->sandboxes[i]->id))
			note_template(filter, listing->sandboxes[i]);
	listing_unref(*known);
	*known = listing_ref(listing);
}

void history_filter_learn(struct history_filter *filter, struct listing *existing,
			  struct listing *ended)
{
	if (filter_may_hide_rows(filter->filter)) {
		learn(filter, &filter->existing, existing);
		learn(filter, &filter->ended, ended);
	}
}

bool history_filter_admits(const struct history_filter *filter, const cJSON *event)
{
	const cJSON *metadata = json_get(json_get(event, "eventData"), "sandbox_metadata");
	const char *id = json_get_string(event, "sandboxId");

	if (filter_admits_metadata(filter->filter, metadata) &&
	    admits_template(filter, json_get_string(event, "sandboxTemplateId")))
		return true;
	return id && (listing_find(filter->existing, id) || listing_find(filter->ended, id));
}
