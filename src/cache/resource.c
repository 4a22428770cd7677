#include "cache/resource.h"

void resource_invalidate(struct resource *resource, nanos now)
{
	freshness_invalidate(resource->freshness, now);
}

void resource_weigh(struct resource *resource)
{
	size_t content_size = resource->content ? resource->content->held.size : 0;

	lru_weigh(&resource->pool->lru, &resource->item, resource->memory + content_size);
}
