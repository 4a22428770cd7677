#include "records/metrics.h"

#include <stdlib.h>

#include "api/reply.h"
#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "fleet/fleet.h"

#define SAMPLING_PERIOD (5 * SECOND)
/* The most sandboxes whose latest samples one request can ask for. */
#define LARGEST_BATCH 100

/* One request fetches the latest samples of a batch of sandboxes. */
struct latest {
	struct resource resource;
	struct latest *next; /* in the batch that is being fetched, after the one that asked */
};

static bool sample_time(const cJSON *sample, struct timespec *time)
{
	const cJSON *number = json_get(sample, "timestampUnix");
	long long seconds =
		number && cJSON_IsRaw(number) ? strtoll(number->valuestring, NULL, 10) : -1;

	if (seconds < 0 || seconds > TIMESTAMP_LAST)
		return timestamp_parse(json_get_string(sample, "timestamp"), time);
	*time = (struct timespec){ .tv_sec = (time_t)seconds };
	return true;
}

/* The service keeps giving the last sample from before a pause. */
static bool is_of_this_run(const struct sandbox *sandbox, const cJSON *sample)
{
	struct timespec time;

	return !sample_time(sample, &time) || time.tv_sec >= sandbox->started.tv_sec;
}

void metrics_print_latest(struct buffer *out, const struct sandbox *sandbox, cJSON *sample)
{
	if (sandbox && cJSON_IsObject(sample) && is_of_this_run(sandbox, sample)) {
		json_set(sample, "sandboxID", cJSON_CreateString(sandbox->id));
		json_print_pretty(out, sample);
	} else {
		buffer_add_string(out, "{}");
	}
	buffer_add_char(out, '\n');
}

void metrics_print_history(struct buffer *out, const cJSON *samples)
{
	static const char *const columns[] = {
		"timestamp", "cpuCount", "cpuUsedPct", "memUsed", "memTotal",
		"memCache",  "diskUsed", "diskTotal",  NULL,
	};

	json_print_header(out, columns);
	buffer_add_char(out, '\n');
	for (const cJSON *sample = samples->child; sample; sample = sample->next) {
		struct timespec time;

		if (sample_time(sample, &time))
			timestamp_print(out, time, 0);
		else
			json_print_cell(out, NULL);
		buffer_add_char(out, '\t');
		json_print_cells(out, columns + 1, sample);
		buffer_add_char(out, '\n');
	}
}

static const struct listing *listing_of(const struct resource *resource)
{
	return ((const struct fleet *)resource->pool->owner)->store.shown;
}

/* A batch costs one request however full it is. A malformed ID would fail all of it. */
static void ask_latest(struct resource *resource, nanos now)
{
	struct latest *last = (struct latest *)resource;
	const struct listing *listing = listing_of(resource);
	size_t first = listing_position(listing, resource->item.key);
	size_t room =
		text_consists_of(resource->item.key, TEXT_ID_ALPHABET) ? LARGEST_BATCH - 1 : 0;
	struct buffer path = { 0 };

	buffer_format(&path, "/sandboxes/metrics?sandbox_ids=%s", resource->item.key);
	for (size_t i = 1; i < listing->count && room; i++) {
		const struct sandbox *sandbox = listing->sandboxes[(first + i) % listing->count];

		if (!sandbox->running || !text_consists_of(sandbox->id, TEXT_ID_ALPHABET) ||
		    !resource_is_worth_fetching(resource->pool, resource->type, sandbox->id, now))
			continue;
		last = last->next = resource_use(resource->pool, resource->type, sandbox->id);
		resource_share_fetch(resource, &last->resource, now);
		room--;
		buffer_format(&path, ",%s", sandbox->id);
	}
	last->next = NULL;
	resource_ask(resource, buffer_take(&path), 0, now);
}

static void print_latest(struct resource *resource, const struct reply *reply)
{
	const char *id = resource->item.key;
	struct buffer text = { 0 };

	if (!reply->body)
		return;
	metrics_print_latest(&text, listing_find(listing_of(resource), id),
			     json_get(json_get(reply->body, "sandboxes"), id));
	content_replace(&resource->content, &text);
}

static int take_latest(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	(void)tag, (void)now;
	print_latest(resource, reply);
	for (struct latest *other = ((struct latest *)resource)->next; other; other = other->next)
		print_latest(&other->resource, reply);
	return reply->fault.code;
}

static const struct route latest_route = {
	"metrics", redact_nothing, cJSON_IsObject, "a set of samples", .member = "sandboxes",
};

const struct resource_type latest_sample_type = {
	ask_latest,    take_latest,	take_latest, .size = sizeof(struct latest),
	&latest_route, SAMPLING_PERIOD,
};

static void ask_samples(struct resource *resource, nanos now)
{
	resource_ask(resource, xformat("/sandboxes/%s/metrics", resource->item.key), 0, now);
}

static int take_samples(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct buffer text = { 0 };

	(void)tag, (void)now;
	metrics_print_history(&text, reply->body);
	content_replace(&resource->content, &text);
	return 0;
}

static const struct route samples_route = {
	"metrics",
	redact_nothing,
	cJSON_IsArray,
	.expected = "an array of samples",
};

const struct resource_type samples_type = {
	ask_samples,
	take_samples,
	.route = &samples_route,
	.lifetime = SAMPLING_PERIOD,
};
