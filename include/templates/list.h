/* A list of rows that the API gives in pages, such as the team's templates. It is read one page
 * after another to the last, and only then replaces the rows before it, so nobody sees part of one.
 *
 * The service orders these lists by creation, which never changes. So, unlike the listing of
 * sandboxes, no row can move between pages while they are read. */
#pragma once
#include "cache/resource.h"

struct list_type {
	struct resource_type resource; /* LIST_RESOURCE() */
	/* The request's path is the prefix, the resource's key, and the suffix if there is one. */
	const char *prefix, *suffix;
	const char *older_path; /* for a server without that route; may be NULL */
	const char *sort_by;	/* a string that each row must have; NULL keeps the order as sent */
	bool sorts_by_id;	/* that string must be safe as a file name and in a URL */
	bool optional;		/* a server without the route has no rows, which is no error */
	const char *if_empty;	/* makes it an error to have no rows, with this message */
	const char *columns[10]; /* of its table, up to a NULL */
};

struct list {
	struct resource resource;
	/* As of the last fetch that succeeded, or NULL. It is an object that has each row under its
	 * .sort_by, or else an array. */
	cJSON *rows;
	struct map by_key; /* the members of such an object, by the hash of their keys */

	/* These are for the fetch under way. */
	cJSON *incoming;
	size_t incoming_size, pages;
	bool uses_older_path;
};

/* Templates change slowly, and their routes count toward the team's rate limit. */
#define LIST_LIFETIME (10 * SECOND)

/* The arguments initialise the route. Its reply is an array of rows, or has such an array as its
 * .member, or is itself the only row. */
#define LIST_RESOURCE(...)                                                                         \
	{                                                                                          \
		.ask = list_ask, .take = list_take, .take_fault = list_take_fault,                 \
		.release = list_release, .size = sizeof(struct list),                              \
		.least_lifetime = LIST_LIFETIME, .route = &(const struct route){ __VA_ARGS__ },    \
	}
void list_ask(struct resource *resource, nanos now);
int list_take(struct resource *resource, struct reply *reply, size_t token_hash, nanos now);
int list_take_fault(struct resource *resource, struct reply *reply, size_t token_hash, nanos now);
void list_release(struct resource *resource);

/* Lends the row whose .sort_by is @key, or gives NULL. */
const cJSON *list_find(const struct list *list, const char *key);
