#include "templates/list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "fleet/sandbox.h"

/* These two stop a server whose pages never end. They allow some 70,000 templates. */
#define MOST_PAGES 1000
#define MOST_MEMORY ((size_t)192 << 20)
/* A tree of cJSON takes about this many times the size of its text. */
#define TREE_OVERHEAD 6

static const struct list_type *type_of(const struct list *list)
{
	return (const struct list_type *)list->resource.type; /* its first member */
}

static void free_rows(struct rows *rows)
{
	for (size_t i = 0; i < rows->all.count; i++)
		cJSON_Delete(rows->all.items[i].fields);
	free(rows->all.items);
	*rows = (struct rows){ 0 };
}

static int compare_rows(const void *left, const void *right)
{
	return text_compare(((const struct keyed_row *)left)->key,
			    ((const struct keyed_row *)right)->key);
}

/* The default page is the largest, so no limit is sent. @token is NULL for the first. */
static int ask_for_page(struct list *list, const char *token, nanos now)
{
	const struct list_type *type = type_of(list);
	struct buffer path = { 0 };

	buffer_format(&path, "%s%s%s", list->uses_older_path ? type->older_path : type->prefix,
		      list->resource.item.key, type->suffix ? type->suffix : "");
	if (token) {
		buffer_add_string(&path, "?nextToken=");
		text_add_url_encoded(&path, token);
	}
	resource_ask(&list->resource, buffer_take(&path), token ? hash_string(token) : 0, now);
	return PENDING;
}

void list_ask(struct resource *resource, nanos now)
{
	struct list *list = (struct list *)resource;

	list->pages = 0;
	list->uses_older_path = false;
	ask_for_page(list, NULL, now);
}

/* Ends the fetch: its rows take over unless there is a @fault. */
static int finish(struct list *list, struct fault *fault)
{
	const struct list_type *type = type_of(list);

	if (!fault->code && type->if_empty && !list->incoming.all.count)
		fault_set(fault, ENODATA, "%s", type->if_empty);
	if (!fault->code) {
		if (type->sort_by)
			VECTOR_SORT(&list->incoming.all, compare_rows);
		free_rows(&list->rows);
		list->rows = list->incoming;
		list->incoming = (struct rows){ 0 };
	}
	free_rows(&list->incoming);
	list->resource.memory = list->rows.memory;
	return fault->code;
}

static bool add_row(struct list *list, const cJSON *sent, struct fault *fault)
{
	const struct list_type *type = type_of(list);
	cJSON *fields = cJSON_Duplicate(sent, true);
	const char *key = type->sort_by ? json_get_string(fields, type->sort_by) : "";

	VECTOR_PUSH(&list->incoming.all, ((struct keyed_row){ key, fields }));
	return (key && (!type->sorts_by_id || sandbox_id_is_usable(key))) ||
	       fail(fault, EIO,
		    "the API's %s route sent a row with no usable %s; check the API's URL",
		    type->resource.route->name, type->sort_by);
}

int list_take(struct resource *resource, struct reply *reply, size_t token_hash, nanos now)
{
	struct list *list = (struct list *)resource;
	const struct route *route = resource->type->route;
	const cJSON *data = route->member ? json_get(reply->body, route->member) : reply->body;
	const cJSON *row = cJSON_IsArray(data) ? data->child : data;

	while (row && add_row(list, row, &reply->fault))
		row = row->next;
	list->incoming.memory += TREE_OVERHEAD * reply->response->body.size;
	char *token = http_header(reply->response, "X-Next-Token");
	bool more = !reply->fault.code && token && *token;

	if (more && hash_string(token) == token_hash)
		fault_set(&reply->fault, EIO,
			  "the API's %s route repeats one page; try again, and check the service's "
			  "status if it lasts",
			  route->name);
	else if (more && (++list->pages == MOST_PAGES || list->incoming.memory > MOST_MEMORY))
		fault_set(
			&reply->fault, EFBIG,
			"the API's %s route has more rows than e2bfs can hold; use the API itself",
			route->name);
	int answer = more && !reply->fault.code ? ask_for_page(list, token, now)
						: finish(list, &reply->fault);

	free(token);
	return answer;
}

int list_take_fault(struct resource *resource, struct reply *reply, size_t token_hash, nanos now)
{
	struct list *list = (struct list *)resource;
	bool no_route = reply->fault.code == EOPNOTSUPP && !token_hash;

	if (no_route && type_of(list)->older_path && !list->uses_older_path) {
		list->uses_older_path = true;
		return ask_for_page(list, NULL, now);
	}
	/* If the route has given rows before, a bare 404 is more likely a gateway's. */
	if (no_route && type_of(list)->optional && (reply->route_disowned || !list->rows.all.count))
		reply->fault.code = 0;
	return finish(list, &reply->fault);
}

void list_release(struct resource *resource)
{
	free_rows(&((struct list *)resource)->rows);
	free_rows(&((struct list *)resource)->incoming);
}

const struct keyed_row *list_find(const struct list *list, const char *key)
{
	const struct keyed_row wanted = { .key = key }, *rows = list->rows.all.items;

	return rows ? bsearch(&wanted, rows, list->rows.all.count, sizeof(*rows), compare_rows)
		    : NULL;
}
