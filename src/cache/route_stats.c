#include "cache/route_stats.h"

#include <errno.h>

struct route_stats *route_stats_of(struct cache *cache, const struct resource_type *type)
{
	struct route_stats *stats = map_find(&cache->route_stats, (uintptr_t)type, NULL, NULL);

	if (!stats) {
		stats = xzalloc(sizeof(*stats));
		stats->type = type;
		health_add(&cache->health, &stats->activity);
		map_add(&cache->route_stats, (uintptr_t)type, stats);
	}
	return stats;
}

int route_stats_error(const struct route_stats *stats, nanos now)
{
	bool is_to_blame = stats->failures == FAILURES_THAT_BLAME_ROUTE;
	bool is_recent = now - stats->failed < FAILURE_MEMORY;

	return is_to_blame && is_recent ? stats->error : 0;
}

static bool has_counted(const struct route_stats *stats, uint64_t key)
{
	for (unsigned i = 0; i < stats->failures; i++)
		if (stats->failed_keys[i] == key)
			return true;
	return false;
}

static void count_failure(struct route_stats *stats, const struct resource *resource, int error,
			  nanos now)
{
	uint64_t key = hash_string(resource->item.key);
	bool worked_meanwhile = freshness_started(resource->freshness) < stats->succeeded;

	if (error != stats->error || now - stats->failed >= FAILURE_MEMORY)
		stats->failures = 0;
	stats->error = error;
	stats->failed = now;
	if (worked_meanwhile || has_counted(stats, key))
		return;
	if (stats->failures < FAILURES_THAT_BLAME_ROUTE)
		stats->failed_keys[stats->failures++] = key;
}

/* Whether a success of @resource shows that the reported fault is over. */
static bool ends_the_fault(const struct route_stats *stats, const struct resource *resource,
			   nanos now)
{
	bool had_failed = freshness_error(resource->freshness) != 0;
	bool route_had_failed = route_stats_error(stats, now) != 0;

	return had_failed || route_had_failed || now - stats->failed >= ROUTE_MEMORY;
}

void route_stats_note_answer(struct route_stats *stats, nanos now)
{
	stats->succeeded = now;
	stats->failures = 0;
}

/* That a thing does not exist is an answer, so it counts as a success of the route. */
void route_stats_count(const struct resource *resource, const struct fault *fault, nanos now)
{
	struct cache *cache = resource->pool->cache;
	struct route_stats *stats = route_stats_of(cache, resource->type);

	if (fault && fault->code != ENOENT) {
		count_failure(stats, resource, fault->code, now);
		health_report(&cache->health, &stats->activity, fault);
		return;
	}
	if (ends_the_fault(stats, resource, now))
		health_clear(&cache->health, &stats->activity);
	route_stats_note_answer(stats, now);
}
