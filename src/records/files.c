#include "records/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/redact.h"
#include "base/json.h"
#include "base/text.h"
#include "fleet/component.h"
#include "fleet/detail.h"
#include "fleet/filter.h"
#include "records/history_line.h"
#include "records/history_merge.h"
#include "records/log_merge.h"
#include "records/metrics.h"
#include "sandboxes/directory.h"
#include "sandboxes/readahead.h"
#include "vfs/generated.h"

#define POOL_LIMIT ((size_t)64 << 20)
/* A file that grows starts anew at this size. */
#define GROWING_FILE_LIMIT ((size_t)16 << 20)
/* The most sandboxes whose latest samples one request can ask for. */
#define LARGEST_BATCH 100

struct records {
	struct fleet *fleet;
	struct pool pool;
	struct history_filter filter;
	struct content *empty_object;
};

/* A resource that is fetched in pages, and what joins them. */
struct paged {
	struct resource resource;
	void *merge;
};

/* A sandbox's latest sample, and the others that its request is also for. */
struct latest {
	struct resource resource;
	VECTOR(struct resource *) batch;
};

static struct records *records_of(const struct resource *resource)
{
	return resource->pool->owner;
}

static struct timespec service_time(const struct resource *resource, nanos now)
{
	return e2b_time(resource->pool->cache->api, now);
}

/* Takes over @text. The file comes into being only once it is @complete. */
static void append(struct resource *resource, struct buffer *text, bool complete)
{
	if (resource->content)
		content_append(resource->content, text, GROWING_FILE_LIMIT);
	else if (complete)
		resource->content = content_new(text);
	buffer_free(text);
}

static void ask_for_log_page(struct resource *resource, nanos now)
{
	struct buffer path = { 0 };
	bool forward;
	int64_t cursor;

	log_merge_next_page(((struct paged *)resource)->merge, &forward, &cursor);
	buffer_format(&path, "/v2/sandboxes/%s/logs?limit=%d&direction=%s", resource->item.key,
		      LOG_ENTRIES_PER_PAGE, forward ? "forward" : "backward");
	if (cursor != NO_CURSOR)
		buffer_format(&path, "&cursor=%" PRId64, MAX(cursor, 0));
	resource_ask(resource, buffer_take(&path), 0, now);
}

static void ask_logs(struct resource *resource, nanos now)
{
	struct paged *logs = (struct paged *)resource;

	if (!logs->merge)
		logs->merge = log_merge_new();
	log_merge_begin(logs->merge, service_time(resource, now));
	ask_for_log_page(resource, now);
}

static int take_logs(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct log_merge *merge = ((struct paged *)resource)->merge;
	struct buffer text = { 0 };
	int answer = log_merge_take_page(merge, json_get(reply->body, "logs"),
					 service_time(resource, now), &text);

	(void)tag;
	append(resource, &text, !answer);
	resource->memory = log_merge_size(merge);
	if (answer == PENDING)
		ask_for_log_page(resource, now);
	else if (answer)
		fault_set(&reply->fault, answer,
			  "the API sent an empty page in the middle of a log, as it does when its "
			  "log store fails; try again");
	return answer;
}

static void release_logs(struct resource *resource)
{
	log_merge_free(((struct paged *)resource)->merge);
}

static const struct route logs_route = {
	"logs", redact_nothing, cJSON_IsArray, "a list of log entries", .member = "logs",
};

const struct resource_type logs_type = {
	ask_logs, take_logs, .release = release_logs, .size = sizeof(struct paged), &logs_route,
};

static void ask_for_history_pages(struct resource *resource, nanos now)
{
	const char *id = resource->item.key;

	for (size_t offset; history_merge_next_page(((struct paged *)resource)->merge, &offset);)
		resource_ask(resource,
			     xformat("/events/sandboxes%s%s?limit=%d&offset=%zu", *id ? "/" : "",
				     id, EVENTS_PER_PAGE, offset),
			     offset, now);
}

static void ask_history(struct resource *resource, nanos now)
{
	struct paged *history = (struct paged *)resource;

	if (!history->merge)
		history->merge = history_merge_new();
	history_merge_begin(history->merge);
	ask_for_history_pages(resource, now);
}

static int take_history(struct resource *resource, struct reply *reply, size_t offset, nanos now)
{
	struct history_merge *merge = ((struct paged *)resource)->merge;
	struct records *records = records_of(resource);
	struct history_page page = { reply->body, offset, service_time(resource, now),
				     &records->filter };
	struct buffer text = { 0 };

	history_filter_learn(&records->filter, records->fleet->store.kept,
			     records->fleet->gone.seen);
	/* One event can show that a sandbox passes the filters, and so that its others do. */
	for (const cJSON *event = reply->body->child; event && *resource->item.key;
	     event = event->next)
		if (history_filter_admits(&records->filter, event))
			page.filter = NULL;
	int answer = history_merge_take_page(merge, &page, &text);

	if (answer == ESTALE) {
		if (resource->content)
			content_discard(resource->content);
		content_unref(resource->content);
		resource->content = NULL;
		answer = 0;
	}
	append(resource, &text, !answer);
	resource->memory = history_merge_size(merge);
	if (answer == PENDING)
		ask_for_history_pages(resource, now);
	else if (answer)
		fault_set(&reply->fault, answer,
			  "the API's pages of events do not join up, so some may be missing; try "
			  "again, and check the service's status if it lasts");
	return answer;
}

static void release_history(struct resource *resource)
{
	history_merge_free(((struct paged *)resource)->merge);
}

/* The team's events and one sandbox's are two routes, each with its own rate limit. Only the
 * columns of history_line.h are shown, which is their redaction. */
#define EVENTS_ROUTE                                                                               \
	(&(const struct route){ "events", redact_nothing, cJSON_IsArray, "an array of events",     \
				.says_empty = "events not found",                                  \
				.says_absent = "events are not available" })

const struct resource_type history_type = {
	ask_history,  take_history, .release = release_history, .size = sizeof(struct paged),
	EVENTS_ROUTE,
};

static const struct resource_type team_history_type = {
	ask_history,  take_history, .release = release_history, .size = sizeof(struct paged),
	EVENTS_ROUTE,
};

/* A batch costs one request however full it is. A malformed ID would fail all of it. */
static void ask_latest(struct resource *resource, nanos now)
{
	struct latest *latest = (struct latest *)resource;
	const struct listing *listing = records_of(resource)->fleet->store.shown;
	size_t first = listing_position(listing, resource->item.key);
	size_t room =
		text_consists_of(resource->item.key, TEXT_ID_ALPHABET) ? LARGEST_BATCH - 1 : 0;
	struct buffer path = { 0 };

	buffer_format(&path, "/sandboxes/metrics?sandbox_ids=%s", resource->item.key);
	for (size_t i = 1; i < listing->count && latest->batch.count < room; i++) {
		const struct sandbox *sandbox = listing->sandboxes[(first + i) % listing->count];

		if (!sandbox->running || !text_consists_of(sandbox->id, TEXT_ID_ALPHABET) ||
		    !resource_is_worth_fetching(resource->pool, resource->type, sandbox->id, now))
			continue;
		struct resource *other = resource_use(resource->pool, resource->type, sandbox->id);

		resource_begin(other, now);
		VECTOR_PUSH(&latest->batch, other);
		buffer_format(&path, ",%s", sandbox->id);
	}
	resource_ask(resource, buffer_take(&path), 0, now);
}

static void print_latest(struct resource *resource, const struct reply *reply)
{
	const char *id = resource->item.key;
	struct buffer text = { 0 };

	if (!reply->body)
		return;
	metrics_print_latest(&text, listing_find(records_of(resource)->fleet->store.shown, id),
			     json_get(json_get(reply->body, "sandboxes"), id));
	content_replace(&resource->content, &text);
}

static void release_latest(struct resource *resource)
{
	free(((struct latest *)resource)->batch.items);
}

static int take_latest(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct latest *latest = (struct latest *)resource;

	(void)tag;
	print_latest(resource, reply);
	for (size_t i = 0; i < latest->batch.count; i++) {
		print_latest(latest->batch.items[i], reply);
		resource_end(latest->batch.items[i], reply->fault.code, now);
	}
	release_latest(resource);
	memset(&latest->batch, 0, sizeof(latest->batch));
	return reply->fault.code;
}

static const struct route latest_route = {
	"metrics", redact_nothing, cJSON_IsObject, "a set of samples", .member = "sandboxes",
};

static const struct resource_type latest_type = {
	ask_latest,
	take_latest,
	take_latest,
	release_latest,
	sizeof(struct latest),
	&latest_route,
	.lifetime = METRICS_PERIOD,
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

static const struct resource_type samples_type = {
	ask_samples,
	take_samples,
	.route = &samples_route,
	.lifetime = METRICS_PERIOD,
};

static struct pool *pool_for(struct tree *tree, const struct resource_type *type)
{
	struct records *records = component_state(tree, &records_component);

	return type == &detail_type ? &records->fleet->details : &records->pool;
}

int records_get(struct tree *tree, const struct resource_type *type, const char *id,
		struct demand *demand, struct content **content)
{
	struct resource *resource;
	int answer = resource_get(pool_for(tree, type), type, id, demand, &resource);

	*content = resource->content;
	return !answer && type == &detail_type && !((struct detail *)resource)->exists ? ENOENT
										       : answer;
}

int records_demand_filter_basis(struct tree *tree, struct demand *demand)
{
	return filter_may_hide_rows(&tree->config->filter) ? fleet_demand(fleet_of(tree), demand)
							   : 0;
}

struct prefetch {
	struct pool *pool;
	const struct resource_type *type;
};

static void prefetch(void *context, const char *id, nanos now)
{
	const struct prefetch *what = context;

	resource_prefetch(what->pool, what->type, id, now);
}

static int produce(struct op *op, const struct row *row, struct content **content)
{
	struct prefetch what = { pool_for(op->tree, row->data), row->data };
	/* Readers in parallel, as with xargs -P, arrive a little out of step. */
	struct pattern pattern = {
		.key = (uintptr_t)row->data,
		.lifetime = resource_lifetime(what.pool, what.type),
		.longest_step = 2,
		.growth = 4,
		.most = 14,
		.prefetch = prefetch,
		.context = &what,
	};
	char id[NAME_MAX + 1];
	int answer = records_get(op->tree, row->data, node_name_at(op->node, 1, id), &op->demand,
				 content);

	if (!op->demand.following)
		readahead_note_read(op, &pattern, id);
	return answer;
}

static int produce_latest(struct op *op, const struct row *row, struct content **content)
{
	struct records *records = component_state(op->tree, &records_component);
	char id[NAME_MAX + 1];
	const struct sandbox *sandbox =
		listing_find(records->fleet->store.shown, node_name_at(op->node, 1, id));

	*content = records->empty_object;
	return sandbox && sandbox->running
		       ? records_get(op->tree, row->data, id, &op->demand, content)
		       : 0;
}

static int produce_team_history(struct op *op, const struct row *row, struct content **content)
{
	int answer = records_demand_filter_basis(op->tree, &op->demand);

	return answer ? answer : records_get(op->tree, row->data, "", &op->demand, content);
}

const struct row lasting_rows[] = {
	{ "logs", &generated_type, &logs_type, ROW_LIVE | ROW_GROWS, .produce = produce },
	{ "metrics.tsv", &generated_type, &samples_type, ROW_LIVE, .produce = produce },
	{ "history.tsv", &generated_type, &history_type, ROW_LIVE | ROW_GROWS, produce,
	  HISTORY_HEADER },
	{ 0 },
};

static const struct row present_rows[] = {
	{ "detail.json", &generated_type, &detail_type, ROW_LIVE, .produce = produce },
	{ "metrics.json", &generated_type, &latest_type, ROW_LIVE, .produce = produce_latest },
	{ 0 },
};

static const struct row team_rows[] = {
	{ "history.tsv", &generated_type, &team_history_type, ROW_LIVE | ROW_UNLISTED | ROW_GROWS,
	  produce_team_history, HISTORY_HEADER },
	{ 0 },
};

static void start(void *state, struct tree *tree)
{
	struct records *records = state;
	struct buffer text = { 0 };

	buffer_add_string(&text, "{}\n");
	records->fleet = fleet_of(tree);
	records->filter.filter = &tree->config->filter;
	records->empty_object = content_new(&text);
	pool_init(&records->pool, &tree->cache, POOL_LIMIT, records);
	rows_add(tree, &sandbox_directory_type, lasting_rows);
	rows_add(tree, &sandbox_directory_type, present_rows);
	rows_add(tree, &root_type, team_rows);
}

static void stop(void *state)
{
	struct records *records = state;

	pool_destroy(&records->pool);
	history_filter_destroy(&records->filter);
	content_unref(records->empty_object);
}

const struct component records_component = { sizeof(struct records), start, .stop = stop };
