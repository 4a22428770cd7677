/* Serves resources to readers. It decides when a resource is fetched, and whether its reader waits,
 * gets stale data or fails. Nothing here blocks.
 *
 * This is the header for a feature to include. resource.h says what a resource is. */
#pragma once
#include "cache/fetch.h"
#include "cache/pool.h"

/* Answers @demand for a resource of the API, and fetches it if that is due. It is fresh for its
 * lifetime, and is served for up to max_stale while the API fails. Whatever the answer, *@found is
 * on loan. */
int resource_get(struct pool *pool, const struct resource_type *type, const char *key,
		 struct demand *demand, struct resource **found);
/* The same for any resource, under the caller's own @policy. */
int resource_demand(struct resource *resource, const struct policy *policy, struct demand *demand);
/* Starts a fetch for a reader, of a resource that is not being fetched. */
void resource_fetch(struct resource *resource, nanos now);

/* Fetches a resource of the API that will probably be read soon, unless it is fresh enough, its
 * route fails, or the rate limit is nearly used up. */
void resource_prefetch(struct pool *pool, const struct resource_type *type, const char *key,
		       nanos now);
/* Whether the resource is missing, or will be old by the time that a reader gets to it. */
bool resource_is_worth_fetching(struct pool *pool, const struct resource_type *type,
				const char *key, nanos now);
nanos resource_lifetime(const struct pool *pool, const struct resource_type *type);
