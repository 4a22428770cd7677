#include "sandboxes/status.h"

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
	if (filter->templates.count) {
		struct buffer names = { 0 };

		filter_print_templates(&names, filter);
		set_text(filters, "template", names.data);
		buffer_free(&names);
	}
	return filters;
}

static cJSON *describe(const struct tree *tree, nanos now)
{
	struct cache_status cache = cache_status(tree->cache, now);
	cJSON *status = cJSON_CreateObject();
	struct buffer refreshed = { 0 };

	if (cache.refreshed.tv_sec)
		timestamp_print(&refreshed, cache.refreshed, 3);
	set_text(status, "api", api_version_names[cache.api]);
	set_text(status, "apiUrl", tree->config->api_url);
	json_set(status, "filters", describe_filters(&tree->config->filter));
	set_text(status, "health", cache.health);
	set_text(status, "keySource", tree->config->credentials.source);
	set_text(status, "lastError", cache.error);
	set_text(status, "lastRefresh", refreshed.data);
	json_set(status, "loaded",
		 cache.loaded < 0 ? cJSON_CreateNull() : cJSON_CreateNumber((double)cache.loaded));
	set_number(status, "pid", getpid());
	set_number(status, "requests", (double)cache.requests);
	set_number(status, "sandboxes", (double)cache_listing(tree->cache)->count);
	set_number(status, "skipped", (double)cache.skipped);
	json_set(status, "sweepPeriod",
		 cache.sweep_period ? cJSON_CreateNumber(clock_seconds(cache.sweep_period))
				    : cJSON_CreateNull());
	json_set(status, "sweeping", cJSON_CreateBool(cache.sweeping));
	set_text(status, "team", tree->config->credentials.saved.team);
	set_text(status, "version", E2BFS_VERSION);
	buffer_free(&refreshed);
	return status;
}

int status_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content)
{
	cJSON *status = describe(tree, demand->now);
	struct buffer text = { 0 };

	json_print_pretty(&text, status);
	buffer_add_char(&text, '\n');
	secret_mask(text.data, text.size, tree->config->credentials.secret);
	content_replace(&source->memo->content, &text);
	cJSON_Delete(status);
	*content = source->memo->content;
	return 0;
}
