/* A resource is anything that is fetched and kept, such as a sandbox's log. This header says what
 * one is made of, and what holds it. pool.h keeps resources, fetch.h fills them, and cache.h serves
 * them to readers. */
#pragma once
#include "api/e2b.h"
#include "base/content.h"
#include "cache/freshness.h"
#include "cache/health.h"
#include "cache/lru.h"

struct resource;

/* How to ask for one kind of resource, and how to take a reply. */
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
	nanos lifetime; /* how long it stays fresh; 0 for ttl */
	/* Its fetch is stopped once its readers have left, as a guess always is. The next .ask
	 * should go on from the replies that have been taken. */
	bool stops_when_unread;
	/* Called when a fetch is stopped, so that some of its replies will never come. May be
	 * NULL. */
	void (*stop)(struct resource *resource);
};

/* Others may read the fields. The type writes .content and .memory. */
struct resource {
	struct lru_item item; /* has the key, and the pins */
	const struct resource_type *type;
	struct pool *pool;
	struct freshness *freshness;
	struct fetch *fetch; /* NULL unless one is under way */
	/* It may be NULL. Whoever has it open gets ESTALE once the resource is dropped. */
	struct content *content;
	size_t memory; /* the bytes that the type's own members point to */
};

/* Resources that share a memory limit. It must not move once initialised. */
struct pool {
	struct lru lru;
	struct cache *cache;
	void *owner;	 /* for the types' functions */
	nanos last_read; /* when a reader last needed anything in it */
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
	LIST_HEAD(, fetch) fetches; /* those under way */
	nanos last_run;
	struct map route_stats; /* by the type of resource */
};

/* Whatever was asked for before @now has expired, even if its reply has yet to come. */
void resource_invalidate(struct resource *resource, nanos now);
/* Call it after .content or .memory has changed outside of .take. */
void resource_weigh(struct resource *resource);
