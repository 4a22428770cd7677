#include "fleet/filter.h"

#include "base/json.h"

bool filter_admits_metadata(const struct filter *filter, const cJSON *metadata)
{
	for (size_t i = 0; i < filter->metadata.count; i++) {
		const struct pair *pair = &filter->metadata.items[i];

		if (!json_has_string(metadata, pair->key, pair->value))
			return false;
	}
	return true;
}

bool filter_admits_row(const struct filter *filter, const cJSON *row)
{
	if (!filter_admits_metadata(filter, json_get(row, "metadata")))
		return false;
	return !filter->templates.count ||
	       filter_names_template(filter, json_get_string(row, "alias")) ||
	       filter_names_template(filter, json_get_string(row, "templateID"));
}

bool filter_may_hide_rows(const struct filter *filter)
{
	return filter->templates.count || filter->metadata.count;
}
