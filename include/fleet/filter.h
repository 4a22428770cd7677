/* The mount's filters, applied here as well because a server may ignore them. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>

#include "config/config.h"

/* @metadata may be NULL. */
bool filter_admits_metadata(const struct filter *filter, const cJSON *metadata);
/* Whether @row passes the metadata and template filters. */
bool filter_admits_row(const struct filter *filter, const cJSON *row);
/* Whether there is such a filter. */
bool filter_may_hide_rows(const struct filter *filter);
