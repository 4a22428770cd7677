/* Applies the mount's metadata and template filters to lifecycle events, which the service cannot
 * do. An event may lack the metadata and never has the alias, so the sandboxes that we know help to
 * decide. What cannot be shown to pass is hidden. */
#pragma once
#include <cJSON.h>

#include "base/alloc.h"
#include "config/config.h"
#include "fleet/listing.h"

/* All zeroes but .filter is ready for use. */
struct history_filter {
	const struct filter *filter;
	struct listing *existing, *ended; /* references; NULL until they are first needed */
	VECTOR(char *) template_ids;	  /* that have been seen under the filter's alias */
};

void history_filter_destroy(struct history_filter *filter);

/* Takes note of the sandboxes that are known to pass. Call it before the next function. */
void history_filter_learn(struct history_filter *filter, struct listing *existing,
			  struct listing *ended);
bool history_filter_admits(const struct history_filter *filter, const cJSON *event);
