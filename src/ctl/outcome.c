#include "ctl/outcome.h"

#include "base/log.h"

#define POOL_LIMIT ((size_t)64 << 20)

/* A resource that is never fetched. Its key is the sandbox's ID, and its content is the line. */
struct outcome {
	struct resource resource;
	struct throttle pauses;
};

static const struct resource_type outcome_type = { .size = sizeof(struct outcome) };

void outcomes_init(struct pool *outcomes, struct cache *cache)
{
	pool_init(outcomes, cache, POOL_LIMIT, NULL);
}

void outcome_record(struct pool *outcomes, const char *id, struct writer writer,
		    struct buffer *line)
{
	struct resource *outcome = resource_use(outcomes, &outcome_type, id);

	log_notice("ctl of %s, uid %u, pid %d: %s", id, writer.uid, writer.pid, line->data);
	buffer_add_char(line, '\n');
	content_replace(&outcome->content, line);
	resource_weigh(outcome);
}

struct content *outcome_line(const struct pool *outcomes, const char *id)
{
	const struct resource *outcome = resource_find(outcomes, &outcome_type, id);

	return outcome ? outcome->content : NULL;
}

struct throttle *outcome_pause_throttle(struct pool *outcomes, const char *id)
{
	struct outcome *outcome = resource_use(outcomes, &outcome_type, id);

	return &outcome->pauses;
}
