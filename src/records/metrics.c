#include "records/metrics.h"

#include <errno.h>
#include <stdlib.h>

#include "api/reply.h"
#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "fleet/fleet.h"

#define SAMPLING_PERIOD (5 * SECOND)

/* The latest sample of one sandbox. Its content is metrics.json.
 *
 * The first that is needed sends a request for a whole batch of sandboxes. The others in that batch
 * share its fetch. */
struct latest {
	struct resource resource;
	struct latest *next; /* in the batch that is being fetched */
	time_t taken;	     /* when the service took the sample */
};

/* A failure leaves @time alone. */
static bool read_time(const cJSON *sample, struct timespec *time)
{
	const cJSON *number = json_get(sample, "timestampUnix");
	long long seconds = cJSON_IsRaw(number) ? strtoll(number->valuestring, NULL, 10) : -1;

	if (seconds < 0 || seconds > TIMESTAMP_LAST)
		return timestamp_parse(json_get_string(sample, "timestamp"), time);
	*time = (struct timespec){ .tv_sec = (time_t)seconds };
	return true;
}

/* A sample without a time passes for one of any run. */
static time_t second_of(const cJSON *sample)
{
	struct timespec time = { .tv_sec = TIMESTAMP_LAST };

	read_time(sample, &time);
	return time.tv_sec;
}

/* After a resume, the service keeps giving the last sample from before the pause. */
static bool is_in_present_run(const struct sandbox *sandbox, time_t second)
{
	return second >= sandbox->started.tv_sec;
}

bool metrics_is_current(const struct resource *latest, const struct sandbox *sandbox)
{
	return is_in_present_run(sandbox, ((const struct latest *)latest)->taken);
}

cJSON *metrics_parse_latest(const struct resource *latest, const struct sandbox *sandbox)
{
	if (!metrics_is_current(latest, sandbox))
		return NULL;
	return json_parse_own(latest->content->held.data);
}

void metrics_print_time(struct buffer *out, const cJSON *sample)
{
	struct timespec time;

	if (read_time(sample, &time))
		timestamp_print(out, time, 0);
	else
		json_print_cell(out, NULL);
}

void metrics_print_latest(struct buffer *out, const struct sandbox *sandbox, cJSON *sample)
{
	if (sandbox && cJSON_IsObject(sample) && is_in_present_run(sandbox, second_of(sample))) {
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
		"cpuCount", "cpuUsedPct", "memUsed",   "memTotal",
		"memCache", "diskUsed",	  "diskTotal", NULL,
	};

	buffer_add_string(out, "timestamp\t");
	json_print_header(out, columns);
	buffer_add_char(out, '\n');
	for (const cJSON *sample = samples->child; sample; sample = sample->next) {
		metrics_print_time(out, sample);
		buffer_add_char(out, '\t');
		json_print_cells(out, columns, sample);
		buffer_add_char(out, '\n');
	}
}

static const struct listing *listing_of(const struct resource *resource)
{
	const struct fleet *fleet = resource->pool->owner;

	return fleet->store.shown;
}

/* The service refuses a whole batch for one ID of another shape than its own. So such an ID is
 * asked for alone. */
static bool can_share_a_batch(const char *id)
{
	return text_consists_of(id, TEXT_ID_ALPHABET);
}

static bool should_join_batch(const struct resource *first, const struct sandbox *sandbox,
			      nanos now)
{
	return sandbox->running && can_share_a_batch(sandbox->id) &&
	       resource_is_worth_fetching(first->pool, first->type, sandbox->id, now);
}

/* A batch costs one request however full it is, so the sandboxes after @first in the listing join
 * it. A glob and top.tsv will want those next. */
static void fill_batch(struct latest *first, nanos now)
{
	struct resource *resource = &first->resource;
	const struct listing *listing = listing_of(resource);
	size_t position = listing_position(listing, resource->item.key);
	struct latest *last = first;
	size_t size = 1;

	for (size_t i = 0; i < listing->count && size < METRICS_LARGEST_BATCH; i++) {
		const struct sandbox *sandbox = listing->sandboxes[(position + i) % listing->count];

		if (!should_join_batch(resource, sandbox, now))
			continue;
		last->next = resource_use(resource->pool, resource->type, sandbox->id);
		last = last->next;
		resource_share_fetch(resource, &last->resource, now);
		size++;
	}
	last->next = NULL;
}

static void ask_latest(struct resource *resource, nanos now)
{
	struct latest *first = (struct latest *)resource;
	struct buffer path = { 0 };

	first->next = NULL;
	if (can_share_a_batch(resource->item.key))
		fill_batch(first, now);
	buffer_format(&path, "/sandboxes/metrics?sandbox_ids=%s", resource->item.key);
	for (const struct latest *other = first->next; other; other = other->next)
		buffer_format(&path, ",%s", other->resource.item.key);
	resource_ask(resource, buffer_take(&path), 0, now);
}

/* @body may be NULL, which is a reply without samples. */
static void keep_sample(struct latest *latest, const cJSON *body)
{
	const char *id = latest->resource.item.key;
	cJSON *sample = json_get(json_get(body, "sandboxes"), id);
	struct buffer text = { 0 };

	metrics_print_latest(&text, listing_find(listing_of(&latest->resource), id), sample);
	content_replace(&latest->resource.content, &text);
	latest->taken = second_of(sample);
}

/* The service has no sample for an ID that it calls malformed. Taking that for a failure would let
 * one odd sandbox fail all of top.tsv. */
static bool refuses_odd_id(const struct resource *resource, const struct reply *reply)
{
	return reply->status == 400 && reply->fault.code != EOPNOTSUPP &&
	       !can_share_a_batch(resource->item.key);
}

static int take_latest(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	(void)tag;
	(void)now;
	if (reply->fault.code && !refuses_odd_id(resource, reply))
		return reply->fault.code;
	for (struct latest *latest = (struct latest *)resource; latest; latest = latest->next)
		keep_sample(latest, reply->body);
	return 0;
}

static const struct route latest_route = {
	.name = "metrics",
	.redact = redact_nothing,
	.is_right = cJSON_IsObject,
	.expected = "a set of samples",
	.member = "sandboxes",
	.limit = METRICS_BATCHES_IN_FLIGHT,
};

const struct resource_type latest_sample_type = {
	.ask = ask_latest,
	.take = take_latest,
	.take_fault = take_latest,
	.size = sizeof(struct latest),
	.route = &latest_route,
	.lifetime = SAMPLING_PERIOD,
	.stops_when_unread = true,
};

static void ask_samples(struct resource *resource, nanos now)
{
	resource_ask(resource, xformat("/sandboxes/%s/metrics", resource->item.key), 0, now);
}

static int take_samples(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct buffer text = { 0 };

	(void)tag;
	(void)now;
	metrics_print_history(&text, reply->body);
	content_replace(&resource->content, &text);
	return 0;
}

static const struct route samples_route = {
	.name = "metrics",
	.redact = redact_nothing,
	.is_right = cJSON_IsArray,
	.expected = "an array of samples",
	.subject = "sandbox",
};

const struct resource_type samples_type = {
	.ask = ask_samples,
	.take = take_samples,
	.route = &samples_route,
	.lifetime = SAMPLING_PERIOD,
};
