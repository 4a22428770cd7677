#include "config/filter.h"

#include <stdlib.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"

const char *const states_names[] = { "all", "running", "paused", NULL };

bool filter_admits_metadata(const struct filter *filter, const cJSON *metadata)
{
	for (size_t i = 0; i < filter->metadata.count; i++) {
		const struct pair *pair = &filter->metadata.items[i];

		if (!json_has_string(metadata, pair->key, pair->value))
			return false;
	}
	return true;
}

bool filter_may_hide_rows(const struct filter *filter)
{
	return filter->templates.count || filter->metadata.count;
}

bool filter_names_template(const struct filter *filter, const char *name)
{
	if (!name)
		return false;
	const char *alias = text_last_name(name);

	for (size_t i = 0; i < filter->templates.count; i++)
		if (strcasecmp(text_last_name(filter->templates.items[i]), alias) == 0)
			return true;
	return false;
}

void filter_print_templates(struct buffer *out, const struct filter *filter)
{
	for (size_t i = 0; i < filter->templates.count; i++) {
		if (i > 0)
			buffer_add_char(out, ',');
		buffer_add_string(out, filter->templates.items[i]);
	}
}

void filter_free(struct filter *filter)
{
	for (size_t i = 0; i < filter->metadata.count; i++) {
		free(filter->metadata.items[i].key);
		free(filter->metadata.items[i].value);
	}
	free(filter->metadata.items);
	for (size_t i = 0; i < filter->templates.count; i++)
		free(filter->templates.items[i]);
	free(filter->templates.items);
}
