/* A list of rows that the API gives in pages, such as the team's templates. It is read one page
 * after another to the last, and only then replaces the rows before it, so nobody sees part of one.
 *
 * The service orders these lists by creation, which never changes. So, unlike the listing of
 * sandboxes, no row can move between pages while they are read. */
#pragma once
#include "base/string_map.h"
#include "cache/cache.h"

struct list_type {
	struct resource_type resource; /* LIST_RESOURCE() */
	/* The request's path is the prefix, the resource's key, and the suffix if there is one. */
	const char *prefix, *suffix;
	const char *older_path; /* for a server without that route; may be NULL */
	/* The member that identifies a row. A row without it is left out. If this is NULL, all rows
	 * are kept in the order in which they came. */
	const char *sort_by;
	bool is_directory;	 /* each row is a name in a directory, made from its .sort_by */
	bool is_optional;	 /* a server without the route has no rows, which is no error */
	const char *if_empty;	 /* makes it an error to have no rows, with this message */
	const char *columns[10]; /* of its table, up to a NULL */
};

/* The route of @list_route answers with an array of rows, or has such an array as its .member, or
 * answers with the only row. LIST_ROWS initialises the route for the first two. */
#define LIST_RESOURCE(list_route)                                                                  \
	{                                                                                          \
		.ask = list_ask, .take = list_take, .take_fault = list_take_fault,                 \
		.release = list_release, .size = sizeof(struct list), .stops_when_unread = true,   \
		.route = (list_route),                                                             \
	}
#define LIST_ROWS                                                                                  \
	.redact = redact_nothing, .is_right = cJSON_IsArray, .expected = "an array of rows"

/* The pages that have come so far in one fetch. They are kept if it stops for lack of readers. */
struct list_pages {
	cJSON *rows;
	size_t count, bytes;
	size_t odd_rows;	 /* how many have been left out */
	char *next_token;	 /* NULL for the first page */
	nanos arrived;		 /* when the latest page came */
	nanos asked;		 /* when the latest page was asked for */
	bool has_tried_one_path; /* the other path has been found missing */
};

/* Others may read the first three fields. */
struct list {
	struct resource resource;
	/* As of the last fetch that succeeded, or NULL. It is an object that has each row under its
	 * .sort_by, or else an array. */
	cJSON *rows;
	struct string_map by_name; /* the same rows by their file names, if .is_directory */

	struct list_pages incoming;
	bool is_long;	   /* .rows took more than one page */
	size_t bytes;	   /* of the text that .rows came from */
	size_t odd_rows;   /* how many .rows lacks */
	nanos paging_time; /* as in struct lists, when .rows were complete */
	bool uses_older_path;
};

/* All the lists of a mount. It must be the owner of its pool. */
struct lists {
	struct pool pool;
	nanos paging_time;   /* for how long in all any long list has been on its way */
	nanos counted_until; /* the end of the last interval that is part of .paging_time */
};

/* As resource_get(), but the list is fresh for list_lifetime(). @key is part of a URL. */
int list_get(struct lists *lists, const struct list_type *type, const char *key,
	     struct demand *demand, struct list **list);
/* Answers @demand as if @list were fresh only for ttl, however long it is. */
int list_demand_to_ttl(struct list *list, struct demand *demand);
/* As resource_prefetch(), for the list that has the type of @model and another @key. */
void list_prefetch_like(const struct list *model, const char *key, nanos now);
/* Returns for how long after its fetch @list stays fresh. */
nanos list_lifetime(const struct list *list);

/* Lends the row whose file name is @name, or gives NULL. */
const cJSON *list_find(const struct list *list, const char *name);
/* Appends the header and the rows of @list, without a final newline. It must have been fetched. */
void list_print_table(struct buffer *out, const struct list *list);

/* These are for LIST_RESOURCE() alone. */
void list_ask(struct resource *resource, nanos now);
int list_take(struct resource *resource, struct reply *reply, size_t tag, nanos now);
int list_take_fault(struct resource *resource, struct reply *reply, size_t tag, nanos now);
void list_release(struct resource *resource);
