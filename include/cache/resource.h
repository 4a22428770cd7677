/* A resource is anything that is fetched and kept, such as a sandbox's log. Its type says how to
 * ask for it and how to take a reply. This module does the rest: it decides when to fetch, lets
 * readers share a fetch, remembers failures, and keeps each pool within its memory limit.
 *
 * Nothing here blocks. What is lent lasts until the next cache_trim(), unless it is pinned. */
#pragma once
#include "api/e2b.h"
#include "base/content.h"
#include "cache/freshness.h"
#include "cache/health.h"
#include "cache/lru.h"

struct resource;

struct resource_type {
	/* Begins a fetch by making its first request, with resource_ask() or resource_expect(). */
	void (*ask)(struct resource *resource, nanos now);
	/* Takes a good reply to the request that had @tag. Returns 0 if the resource is complete,
	 * PENDING while more replies are to come, or an errno that it has put into the reply's
	 * fault. */
	int (*take)(struct resource *resource, struct reply *reply, size_t tag, nanos now);
	/* The same for a reply with a fault. If it is NULL, such a reply fails the fetch. */
	int (*take_fault)(struct resource *resource, struct reply *reply, size_t tag, nanos now);
	void (*release)(struct resource *resource); /* frees the type's own members; may be NULL */
	/* A type that has members of its own puts them in a struct that begins with the resource,
	 * and gives the size of that here. They start as zeroes. */
	size_t size;
	/* NULL if the resource does not come from the API. The pool's owner then reports
	 * failures. */
	const struct route *route;
	nanos lifetime;	      /* how long it stays fresh; 0 for ttl */
	nanos least_lifetime; /* a lower bound, if the lifetime is ttl */
};

/* Others may read the fields. The type writes .content and .memory. */
struct resource {
	struct lru_item item; /* has the key, and the pins */
	const struct resource_type *type;
	struct pool *pool;
	struct freshness *freshness;
	/* It may be NULL. Whoever has it open gets ESTALE once the resource is dropped. */
	struct content *content;
	size_t memory; /* the bytes that the type's own members point to */

	/* The rest is the module's own. */
	nanos valid_from; /* a fetch that began before this does not count */
	nanos lost_time;  /* queue_lost_time() when the fetch began */
	LIST_HEAD(, expected) expected;
	TAILQ_ENTRY(resource) first_try;
	bool is_first_try;
};

/* Resources that share a memory limit. It must not move once initialised. */
struct pool {
	struct lru lru;
	struct cache *cache;
	void *owner; /* for the types' functions */
	LIST_ENTRY(pool) link;
};

/* What all pools share. It is ready for use once .config and .api are set. */
struct cache {
	const struct config *config;
	struct e2b *api;
	struct health health;
	/* When the listing last timed out, or 0 if it has not since it last worked. Other requests
	 * will then probably time out too, so their readers do not wait for long. */
	nanos timed_out;
	LIST_HEAD(, pool) pools;
	struct map stats; /* how the fetches of each type have gone */
};

/* Every pool must have been destroyed. */
void cache_destroy(struct cache *cache);
/* Brings each pool back within its limit. */
void cache_trim(struct cache *cache);
/* As resource_invalidate(), for every resource of the API that has @key. */
void cache_invalidate(struct cache *cache, const char *key, nanos now);

void pool_init(struct pool *pool, struct cache *cache, size_t limit, void *owner);
/* Cancels the fetches under way. */
void pool_destroy(struct pool *pool);

/* Lends the resource, however old it is, or gives NULL. */
void *resource_find(const struct pool *pool, const struct resource_type *type, const char *key);
/* Lends the resource, adding one that has not been fetched if need be, and counts that as a use. */
void *resource_use(struct pool *pool, const struct resource_type *type, const char *key);
/* Cancels its fetch and frees it, even if it is pinned. */
void resource_drop(struct resource *resource);
/* Whatever was asked for before @now counts as too old, even if its reply has yet to come. */
void resource_invalidate(struct resource *resource, nanos now);
/* Call it after .content or .memory has changed outside of .take. */
void resource_weigh(struct resource *resource);

/* Answers @demand for a resource of the API, and fetches it if that is due. It is fresh for its
 * lifetime, and is served for up to max_stale while the API fails. Whatever the answer, *@found is
 * on loan. */
int resource_get(struct pool *pool, const struct resource_type *type, const char *key,
		 struct demand *demand, struct resource **found);
/* The same for any resource, under the caller's own @policy. */
int resource_demand(struct resource *resource, const struct policy *policy, struct demand *demand);
/* Fetches a resource of the API that will probably be read soon, unless it is fresh enough, its
 * route fails, or the rate limit is nearly used up. */
void resource_prefetch(struct pool *pool, const struct resource_type *type, const char *key,
		       nanos now);
/* Whether the resource is missing, or will be old by the time that a reader gets to it. */
bool resource_is_worth_fetching(struct pool *pool, const struct resource_type *type,
				const char *key, nanos now);
nanos resource_lifetime(const struct pool *pool, const struct resource_type *type);

/* Starts a fetch of a resource that is not being fetched. */
void resource_fetch(struct resource *resource, nanos now);
/* Adds a request on the type's route to the fetch, and takes over @path. */
void resource_ask(struct resource *resource, char *path, size_t tag, nanos now);
/* Adds any other request to the fetch. The caller sends it with *@handler, and stores it at the
 * address that this returns. */
struct request **resource_expect(struct resource *resource, size_t tag, struct handler *handler);
/* These two mark the beginning and the end of a fetch that has no request of its own, as when the
 * reply for one resource also serves others. @error is 0 for a success. */
void resource_begin(struct resource *resource, nanos now);
void resource_end(struct resource *resource, int error, nanos now);
