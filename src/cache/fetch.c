#include "cache/fetch.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "cache/route_stats.h"

/* A reader that waits asks again in each turn of the loop. So after this long it has left. */
#define LONGEST_UNREAD (SECOND / 2)

enum stage {
	STAGE_WANTED,
	STAGE_UNREAD, /* nothing more is sent, unless a reader comes back in time */
	/* A request has been cancelled, so the fetch cannot be completed. It lasts only until the
	 * replies under way have been taken. */
	STAGE_STOPPING,
};

/* A request that a fetch is waiting for. */
struct expected {
	LIST_ENTRY(expected) link;
	struct fetch *fetch;
	struct request *request;
	size_t tag;
};

struct fetch {
	LIST_ENTRY(fetch) link;
	struct resource *resource;
	VECTOR(struct resource *) sharers;
	LIST_HEAD(, expected) expected;
	enum stage stage;
	enum audience audience;
	nanos wanted;	 /* when it began, or a reader last needed it */
	nanos lost_time; /* queue_lost_time() when it began */
};

static struct cache *cache_of(const struct fetch *fetch)
{
	return fetch->resource->pool->cache;
}

static void attach(struct resource *resource, struct fetch *fetch, nanos now)
{
	assert(!resource->fetch);
	resource->fetch = fetch;
	resource->item.pins++;
	freshness_begin(resource->freshness, now);
}

static void detach(struct resource *resource)
{
	resource->fetch = NULL;
	resource->item.pins--;
}

void fetch_start(struct resource *resource, enum audience audience, nanos now)
{
	struct cache *cache = resource->pool->cache;
	struct fetch *fetch = xmalloc(sizeof(*fetch));

	*fetch = (struct fetch){
		.resource = resource,
		.stage = STAGE_WANTED,
		.audience = audience,
		.wanted = now,
		.lost_time = queue_lost_time(cache->api->queue),
	};
	LIST_INSERT_HEAD(&cache->fetches, fetch, link);
	/* From here on, cache_invalidate() knows the type. */
	if (resource->type->route)
		route_stats_of(cache, resource->type);
	attach(resource, fetch, now);
	resource->type->ask(resource, now);
}

void resource_share_fetch(struct resource *resource, struct resource *other, nanos now)
{
	attach(other, resource->fetch, now);
	VECTOR_PUSH(&resource->fetch->sharers, other);
}

static void forget(struct expected *expected)
{
	LIST_REMOVE(expected, link);
	free(expected);
}

static void cancel_request(struct expected *expected)
{
	queue_cancel(expected->request);
	forget(expected);
}

static void fetch_free(struct fetch *fetch)
{
	struct expected *next;

	for (struct expected *expected = LIST_FIRST(&fetch->expected); expected; expected = next) {
		next = LIST_NEXT(expected, link);
		cancel_request(expected);
	}
	LIST_REMOVE(fetch, link);
	free(fetch->sharers.items);
	free(fetch);
}

static void end_without_outcome(struct resource *resource)
{
	detach(resource);
	freshness_cancel(resource->freshness);
}

void fetch_cancel(struct fetch *fetch)
{
	end_without_outcome(fetch->resource);
	for (size_t i = 0; i < fetch->sharers.count; i++)
		end_without_outcome(fetch->sharers.items[i]);
	fetch_free(fetch);
}

/* Stale data may be served after a failure, but not of something that no longer exists. */
static void end_with_outcome(struct resource *resource, int error, nanos lost, nanos now)
{
	detach(resource);
	if (error)
		freshness_fail(resource->freshness, error, 0, now);
	else
		freshness_succeed(resource->freshness, now - lost);
	if (error == ENOENT)
		freshness_expire(resource->freshness);
	resource_weigh(resource);
}

/* If the daemon was suspended during the fetch, the data is older by that much. */
static void finish(struct fetch *fetch, int error, nanos now)
{
	nanos lost = queue_lost_time(cache_of(fetch)->api->queue) - fetch->lost_time;

	end_with_outcome(fetch->resource, error, lost, now);
	for (size_t i = 0; i < fetch->sharers.count; i++)
		end_with_outcome(fetch->sharers.items[i], error, lost, now);
	fetch_free(fetch);
}

static void stop(struct fetch *fetch)
{
	struct resource *resource = fetch->resource;
	const struct route *route = resource->type->route;

	if (route)
		log_debug("the fetch of %s \"%s\" stops, as nobody waits for it", route->name,
			  resource->item.key);
	fetch_cancel(fetch);
	if (resource->type->stop)
		resource->type->stop(resource);
	resource_weigh(resource);
}

/* Cancels the requests of @fetch that are not in flight, and ends it if that leaves none. */
static void wind_down(struct fetch *fetch)
{
	struct expected *next;

	for (struct expected *expected = LIST_FIRST(&fetch->expected); expected; expected = next) {
		next = LIST_NEXT(expected, link);
		if (queue_is_in_flight(expected->request))
			continue;
		cancel_request(expected);
		fetch->stage = STAGE_STOPPING;
	}
	if (LIST_EMPTY(&fetch->expected))
		stop(fetch);
}

/* Whether nothing has happened since @time for @limit. One slow turn of the loop proves nothing, as
 * the readers that wait are asked only at its end. */
static bool is_long_ago(const struct cache *cache, nanos time, nanos limit, nanos now)
{
	return time < cache->last_run && now - time >= limit;
}

/* A guess is of use while its pool is being read. The queue lets it wait without end, so it is also
 * given up after timeout. */
static bool is_useless_guess(const struct fetch *fetch, nanos now)
{
	const struct cache *cache = cache_of(fetch);
	nanos last_read = MAX(fetch->wanted, fetch->resource->pool->last_read);
	nanos lifetime = MAX(cache->config->ttl, MOMENT);

	if (is_long_ago(cache, fetch->wanted, cache->config->timeout, now))
		return true;
	return is_long_ago(cache, last_read, MIN(lifetime, LONGEST_UNREAD), now);
}

static bool is_unread(const struct fetch *fetch, nanos now)
{
	if (fetch->audience == FOR_NOBODY_YET)
		return is_useless_guess(fetch, now);
	return fetch->resource->type->stops_when_unread &&
	       is_long_ago(cache_of(fetch), fetch->wanted, LONGEST_UNREAD, now);
}

void fetches_stop_unread(struct cache *cache, nanos now)
{
	struct fetch *next;

	for (struct fetch *fetch = LIST_FIRST(&cache->fetches); fetch; fetch = next) {
		next = LIST_NEXT(fetch, link);
		if (fetch->stage != STAGE_STOPPING)
			fetch->stage = is_unread(fetch, now) ? STAGE_UNREAD : STAGE_WANTED;
		if (fetch->stage != STAGE_WANTED)
			wind_down(fetch);
	}
}

static void describe_audience(struct handler *handler, enum audience audience)
{
	handler->guess = audience == FOR_NOBODY_YET;
	handler->has_fallback = audience == FOR_READER_WITH_FALLBACK;
}

void fetch_note_reader(struct fetch *fetch, enum audience audience, nanos now)
{
	struct expected *expected;
	bool needs_it_more = audience < fetch->audience;

	fetch->wanted = now;
	if (!needs_it_more)
		return;
	fetch->audience = audience;
	LIST_FOREACH (expected, &fetch->expected, link)
		describe_audience(&expected->request->handler, audience);
}

nanos fetches_oldest_first_try(const struct cache *cache, const struct resource_type *type)
{
	const struct fetch *fetch;
	nanos oldest = FOREVER;

	LIST_FOREACH (fetch, &cache->fetches, link) {
		const struct freshness *freshness = fetch->resource->freshness;

		if (fetch->resource->type == type && !freshness_error(freshness))
			oldest = MIN(oldest, freshness_started(freshness));
	}
	return oldest;
}

static int take(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	const struct resource_type *type = resource->type;

	if (!reply->fault.code)
		return type->take(resource, reply, tag, now);
	if (type->take_fault)
		return type->take_fault(resource, reply, tag, now);
	return reply->fault.code;
}

/* Pages are arriving, so earlier failures no longer say that this fetch will fail. */
static void note_progress(struct resource *resource, nanos now)
{
	freshness_note_progress(resource->freshness);
	if (resource->type->route)
		route_stats_note_answer(route_stats_of(resource->pool->cache, resource->type), now);
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct expected *expected = context;
	struct fetch *fetch = expected->fetch;
	struct resource *resource = fetch->resource;
	size_t tag = expected->tag;
	bool is_good = !reply->fault.code;

	forget(expected);
	int answer = take(resource, reply, tag, now);

	if (answer == PENDING) {
		if (is_good)
			note_progress(resource, now);
		resource_weigh(resource);
		if (fetch->stage != STAGE_WANTED)
			wind_down(fetch);
		return;
	}
	if (resource->type->route)
		route_stats_count(resource, answer ? &reply->fault : NULL, now);
	finish(fetch, answer, now);
	if (answer && reply->was_cut_short)
		freshness_note_few_tries(resource->freshness,
					 resource->pool->cache->config->timeout);
}

struct request **resource_expect(struct resource *resource, size_t tag, struct handler *handler)
{
	struct fetch *fetch = resource->fetch;
	struct expected *expected = xmalloc(sizeof(*expected));

	assert(fetch && fetch->resource == resource);
	*expected = (struct expected){ .fetch = fetch, .tag = tag };
	LIST_INSERT_HEAD(&fetch->expected, expected, link);
	*handler = (struct handler){ .on_reply = on_reply, .context = expected };
	describe_audience(handler, fetch->audience);
	return &expected->request;
}

void resource_ask(struct resource *resource, char *path, size_t tag, nanos now)
{
	struct e2b *api = resource->pool->cache->api;
	struct handler handler;
	struct request **request = resource_expect(resource, tag, &handler);

	*request = e2b_send(api, resource->type->route, path, NULL, handler, now);
}

bool resource_is_guess(const struct resource *resource)
{
	return resource->fetch && resource->fetch->audience == FOR_NOBODY_YET;
}
