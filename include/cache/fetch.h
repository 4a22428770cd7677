/* A fetch is one attempt to bring a resource up to date, with one request or many. All readers of
 * the resource share it. It knows whether any of them still waits, so that work stops when its
 * readers have left, and no feature has to see to that.
 *
 * A resource is pinned while it is being fetched. */
#pragma once
#include "cache/resource.h"

/* Who a fetch is for, beginning with the greatest need. That decides how its requests are queued;
 * see struct handler. */
enum audience {
	FOR_READER,
	FOR_READER_WITH_FALLBACK, /* the reader gets stale data if the fetch fails */
	FOR_NOBODY_YET,		  /* it is a guess */
};

/* Starts a fetch of @resource, which is not being fetched. */
void fetch_start(struct resource *resource, enum audience audience, nanos now);
/* Says that a reader, who is @audience, needs @fetch. Call it each time that the reader asks. */
void fetch_note_reader(struct fetch *fetch, enum audience audience, nanos now);
/* Ends @fetch without an outcome, and frees it. */
void fetch_cancel(struct fetch *fetch);
/* Stops the fetches that nobody has waited for lately. Replies under way are still taken. */
void fetches_stop_unread(struct cache *cache, nanos now);
/* Returns when the oldest fetch of @type began, of those whose resources did not fail the last
 * time; or FOREVER. */
nanos fetches_oldest_first_try(const struct cache *cache, const struct resource_type *type);

/* The rest is for the functions of a resource's type, while it is being fetched. */

/* Adds a request on the type's route to the fetch, and takes over @path. */
void resource_ask(struct resource *resource, char *path, size_t tag, nanos now);
/* Adds any other request to the fetch. The caller sends it with *@handler, and stores it at the
 * address that this returns. */
struct request **resource_expect(struct resource *resource, size_t tag, struct handler *handler);
/* Lets the fetch of @resource also serve @other, which is not being fetched. The two then have the
 * same outcome, but only the functions of @resource are called. */
void resource_share_fetch(struct resource *resource, struct resource *other, nanos now);
/* Whether @resource is being fetched although no reader has asked for it. */
bool resource_is_guess(const struct resource *resource);
