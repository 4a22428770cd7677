#include "records/kinds.h"

#include <errno.h>
#include <inttypes.h>

#include "base/json.h"
#include "base/json_print.h"
#include "records/history_line.h"
#include "records/history_merge.h"
#include "records/log_merge.h"
#include "records/metrics.h"

_Static_assert(LIVE_KIND_COUNT <= MOST_LIVE_KINDS, "raise MOST_LIVE_KINDS");

static bool path_of_detail(const struct batch *batch, struct buffer *path, size_t *offset)
{
	(void)offset;
	buffer_format(path, "/sandboxes/%s", batch->files[0]->id);
	return true;
}

static int take_detail(struct lru_item *file, const struct live_page *page, struct buffer *text,
		       struct fault *fault)
{
	(void)file, (void)fault;
	json_print_pretty(text, page->body);
	buffer_add_char(text, '\n');
	return 0;
}

static void free_log_merge(void *merge)
{
	log_merge_free(merge);
}

static void begin_logs(struct lru_item *file, struct timespec service_time)
{
	if (!file->state)
		file->state = log_merge_new();
	file->free_state = free_log_merge;
	log_merge_begin(file->state, service_time);
}

static bool path_of_logs(const struct batch *batch, struct buffer *path, size_t *offset)
{
	bool forward;
	int64_t cursor;

	(void)offset;
	log_merge_next_page(batch->files[0]->state, &forward, &cursor);
	buffer_format(path, "/v2/sandboxes/%s/logs?limit=%d&direction=%s", batch->files[0]->id,
		      LOG_ENTRIES_PER_PAGE, forward ? "forward" : "backward");
	if (cursor != NO_CURSOR)
		buffer_format(path, "&cursor=%" PRId64, MAX(cursor, 0));
	return true;
}

static int take_logs(struct lru_item *file, const struct live_page *page, struct buffer *text,
		     struct fault *fault)
{
	int answer = log_merge_take_page(file->state, json_get(page->body, "logs"),
					 page->service_time, text);

	file->state_size = log_merge_size(file->state);
	if (answer > 0)
		fault_set(fault, answer,
			  "the API sent an empty page in the middle of a log, as it does when its "
			  "log store fails; try again");
	return answer;
}

static bool path_of_latest(const struct batch *batch, struct buffer *path, size_t *offset)
{
	(void)offset;
	buffer_add_string(path, "/sandboxes/metrics?sandbox_ids=");
	for (size_t i = 0; i < batch->count; i++)
		buffer_format(path, "%s%s", i ? "," : "", batch->files[i]->id);
	return true;
}

static int take_latest(struct lru_item *file, const struct live_page *page, struct buffer *text,
		       struct fault *fault)
{
	(void)fault;
	metrics_print_latest(text, listing_find(page->listing, file->id),
			     json_get(json_get(page->body, "sandboxes"), file->id));
	return 0;
}

static bool path_of_samples(const struct batch *batch, struct buffer *path, size_t *offset)
{
	(void)offset;
	buffer_format(path, "/sandboxes/%s/metrics", batch->files[0]->id);
	return true;
}

static int take_samples(struct lru_item *file, const struct live_page *page, struct buffer *text,
			struct fault *fault)
{
	(void)file, (void)fault;
	metrics_print_history(text, page->body);
	return 0;
}

static void free_history_merge(void *merge)
{
	history_merge_free(merge);
}

static void begin_history(struct lru_item *file, struct timespec service_time)
{
	(void)service_time;
	if (!file->state)
		file->state = history_merge_new();
	file->free_state = free_history_merge;
	history_merge_begin(file->state);
}

static bool path_of_history(const struct batch *batch, struct buffer *path, size_t *offset)
{
	const char *id = batch->files[0]->id;

	if (!history_merge_next_page(batch->files[0]->state, offset))
		return false;
	buffer_format(path, "/events/sandboxes%s%s?limit=%d&offset=%zu", *id ? "/" : "", id,
		      EVENTS_PER_PAGE, *offset);
	return true;
}

static int take_history(struct lru_item *file, const struct live_page *page, struct buffer *text,
			struct fault *fault)
{
	struct history_page events = { page->body, page->offset, page->service_time, page->filter };

	/* One event can show that a sandbox passes the filters, and so that its others do. */
	for (const cJSON *event = page->body->child; event && *file->id; event = event->next)
		if (history_filter_admits(page->filter, event))
			events.filter = NULL;
	int answer = history_merge_take_page(file->state, &events, text);

	file->state_size = history_merge_size(file->state);
	if (answer == ESTALE) {
		lru_drop_content(file);
		return 0;
	}
	if (answer > 0)
		fault_set(fault, answer,
			  "the API's pages of events do not join up, so some may be missing; try "
			  "again, and check the service's status if it lasts");
	return answer;
}

/* clang-format off */
const struct live_kind live_kinds[LIVE_KIND_COUNT] = {
	[LIVE_LOGS] = {
		{ "logs", IN_SANDBOX | IN_GONE, .grows = true },
		path_of_logs, take_logs, begin_logs, .route = ROUTE_LOGS,
	},
	[LIVE_DETAIL] = {
		{ "detail.json", .places = IN_SANDBOX },
		path_of_detail, take_detail, .route = ROUTE_DETAIL,
	},
	[LIVE_LATEST_SAMPLE] = {
		{ "metrics.json", .places = IN_SANDBOX },
		path_of_latest, take_latest, .route = ROUTE_METRICS_LATEST,
		.lifetime = METRICS_PERIOD, .batched = true,
	},
	[LIVE_SAMPLES] = {
		{ "metrics.tsv", .places = IN_SANDBOX | IN_GONE },
		path_of_samples, take_samples, .route = ROUTE_METRICS_HISTORY,
		.lifetime = METRICS_PERIOD,
	},
	[LIVE_HISTORY] = {
		{ "history.tsv", IN_SANDBOX | IN_GONE, .grows = true, .header = HISTORY_HEADER },
		path_of_history, take_history, begin_history, .route = ROUTE_SANDBOX_EVENTS,
		.parallel = true,
	},
	[LIVE_TEAM_HISTORY] = {
		{ "history.tsv", IN_ROOT, .grows = true, .header = HISTORY_HEADER },
		path_of_history, take_history, begin_history, .route = ROUTE_TEAM_EVENTS,
		.parallel = true,
	},
};
/* clang-format on */
