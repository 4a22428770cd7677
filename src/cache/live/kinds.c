#include "cache/live/kinds.h"

#include "base/json.h"
#include "base/json_print.h"
#include "cache/live/log_merge.h"
#include "cache/live/metrics.h"

static struct request *ask_detail(struct e2b *api, const struct batch *batch,
				  struct handler handler, nanos now)
{
	return request_detail(api, batch->files[0]->id, handler, now);
}

static bool take_detail(struct lru_item *file, const struct sandbox *sandbox, cJSON *body,
			struct buffer *text)
{
	(void)file, (void)sandbox;
	json_print_pretty(text, body);
	buffer_add_char(text, '\n');
	return true;
}

static void free_log_merge(void *merge)
{
	log_merge_free(merge);
}

static void begin_logs(struct lru_item *file)
{
	if (!file->state)
		file->state = log_merge_new();
	file->free_state = free_log_merge;
	log_merge_begin(file->state);
}

static struct request *ask_logs(struct e2b *api, const struct batch *batch, struct handler handler,
				nanos now)
{
	bool forward;
	int64_t cursor;

	log_merge_next_page(batch->files[0]->state, &forward, &cursor);
	return request_logs(api, batch->files[0]->id, forward, cursor, handler, now);
}

static bool take_logs(struct lru_item *file, const struct sandbox *sandbox, cJSON *body,
		      struct buffer *text)
{
	bool complete = log_merge_take_page(file->state, json_get(body, "logs"), text);

	(void)sandbox;
	file->state_size = log_merge_size(file->state);
	return complete;
}

static struct request *ask_latest(struct e2b *api, const struct batch *batch,
				  struct handler handler, nanos now)
{
	const char *ids[SAMPLES_PER_BATCH];

	for (size_t i = 0; i < batch->count; i++)
		ids[i] = batch->files[i]->id;
	return request_metrics_latest(api, ids, batch->count, handler, now);
}

static bool take_latest(struct lru_item *file, const struct sandbox *sandbox, cJSON *body,
			struct buffer *text)
{
	metrics_print_latest(text, sandbox, json_get(json_get(body, "sandboxes"), file->id));
	return true;
}

static struct request *ask_samples(struct e2b *api, const struct batch *batch,
				   struct handler handler, nanos now)
{
	return request_metrics_history(api, batch->files[0]->id, handler, now);
}

static bool take_samples(struct lru_item *file, const struct sandbox *sandbox, cJSON *body,
			 struct buffer *text)
{
	(void)file, (void)sandbox;
	metrics_print_history(text, body);
	return true;
}

/* When several fail, status.json names the failure of the first. */
static const struct live_kind kinds[] = {
	{ { "logs", .grows = true }, ROUTE_LOGS, ask_logs, take_logs, .begin = begin_logs },
	{ { "detail.json", .grows = false }, ROUTE_DETAIL, ask_detail, .take = take_detail },
	{ { "metrics.json", .grows = false },
	  ROUTE_METRICS_LATEST,
	  ask_latest,
	  take_latest,
	  .lifetime = METRICS_PERIOD,
	  .batched = true },
	{ { "metrics.tsv", .grows = false },
	  ROUTE_METRICS_HISTORY,
	  ask_samples,
	  take_samples,
	  .lifetime = METRICS_PERIOD },
};

_Static_assert(COUNT_OF(kinds) <= MOST_LIVE_KINDS, "raise MOST_LIVE_KINDS");

const struct live_kind *live_kind(unsigned kind)
{
	return kind < COUNT_OF(kinds) ? &kinds[kind] : NULL;
}
