#include "tree/status.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/secret.h"
#include "base/text.h"
#include "base/timestamp.h"

/* Paths and options need not be UTF-8, but JSON must. */
static char *printable(const char *text)
{
	char *copy = xstrdup(text);

	text_repair_utf8(copy);
	return copy;
}

static void set_text(cJSON *object, const char *key, const char *text)
{
	char *name = printable(key), *value = text ? printable(text) : NULL;

	json_set(object, name, value ? cJSON_CreateString(value) : cJSON_CreateNull());
	free(name);
	free(value);
}

static void set_number(cJSON *object, const char *key, double number)
{
	json_set(object, key, cJSON_CreateNumber(number));
}

static cJSON *describe_filters(const struct filter *filter)
{
	cJSON *filters = cJSON_CreateObject();

	if (filter->metadata.count) {
		cJSON *metadata = cJSON_CreateObject();

		for (size_t i = 0; i < filter->metadata.count; i++)
			set_text(metadata, filter->metadata.items[i].key,
				 filter->metadata.items[i].value);
		json_set(filters, "metadata", metadata);
	}
	if (filter->states != STATES_ALL)
		set_text(filters, "state", states_names[filter->states]);
	if (filter->template)
		set_text(filters, "template", filter->template);
	return filters;
}

static cJSON *describe(const struct cache *cache, nanos now)
{
	const struct fleet *fleet = &cache->fleet;
	const struct fault *failure = health_worst(&cache->health);
	nanos sweep_period = fleet_sweep_period(fleet);
	cJSON *status = cJSON_CreateObject();
	struct buffer refreshed = { 0 };

	if (fleet->store.loaded)
		timestamp_print(&refreshed, fleet->refreshed, 3);
	set_text(status, "api", api_version_names[fleet->server.api]);
	set_text(status, "apiUrl", fleet->config->api_url);
	json_set(status, "filters", describe_filters(&fleet->config->filter));
	set_text(status, "health", fleet_state(fleet, now));
	set_text(status, "keySource", fleet->config->credentials.source);
	set_text(status, "lastError", failure ? failure->message : NULL);
	set_text(status, "lastRefresh", refreshed.data);
	set_number(status, "pid", getpid());
	set_number(status, "requests", (double)client_stats(fleet->client)->requests);
	set_number(status, "sandboxes", (double)fleet->store.shown->count);
	set_number(status, "skipped", (double)fleet->skipped);
	json_set(status, "sweepPeriod",
		 sweep_period ? cJSON_CreateNumber(clock_seconds(sweep_period))
			      : cJSON_CreateNull());
	json_set(status, "sweeping", cJSON_CreateBool(fleet->sweep != NULL));
	set_text(status, "version", E2BFS_VERSION);
	buffer_free(&refreshed);
	return status;
}

int status_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content)
{
	cJSON *status = describe(tree->cache, demand->now);
	struct buffer text = { 0 };

	(void)source;
	json_print_pretty(&text, status);
	buffer_add_char(&text, '\n');
	secret_mask(text.data, text.size, tree->cache->fleet.config->credentials.secret);
	content_replace(&tree->status, &text);
	cJSON_Delete(status);
	*content = tree->status;
	return 0;
}
