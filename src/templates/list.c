#include "templates/list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "fleet/sandbox.h"

/* These two stop a server whose pages never end. They allow some 70,000 templates. */
#define MOST_PAGES 1000
#define MOST_BYTES ((size_t)32 << 20)
/* A tree of cJSON takes about this many times the size of its text. */
#define TREE_OVERHEAD 6

static const struct list_type *type_of(const struct list *list)
{
	return (const struct list_type *)list->resource.type; /* its first member */
}

/* No limit is sent, as the default is the largest. @token is NULL for the first page. */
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

	list->incoming = type_of(list)->sort_by ? cJSON_CreateObject() : cJSON_CreateArray();
	list->incoming_size = list->pages = 0;
	list->uses_older_path = false;
	ask_for_page(list, NULL, now);
}

/* Ends the fetch. Its rows replace the old ones, unless there is a @fault. */
static int finish(struct list *list, struct fault *fault)
{
	cJSON *rows = list->incoming;

	list->incoming = NULL;
	if (!fault->code && type_of(list)->if_empty && !rows->child)
		fault_set(fault, ENODATA, "%s", type_of(list)->if_empty);
	if (fault->code) {
		cJSON_Delete(rows);
		return fault->code;
	}
	list_release(&list->resource);
	list->rows = rows;
	list->resource.memory = TREE_OVERHEAD * list->incoming_size;
	if (cJSON_IsObject(rows)) {
		json_sort(rows);
		for (cJSON *row = rows->child; row; row = row->next)
			map_add(&list->by_key, hash_string(row->string), row);
	}
	return 0;
}

static bool add_row(struct list *list, cJSON *row, struct fault *fault)
{
	const struct list_type *type = type_of(list);

	if (!type->sort_by)
		return cJSON_AddItemToArray(list->incoming, cJSON_Duplicate(row, true));
	const char *key = json_get_string(row, type->sort_by);

	if (!key || (type->sorts_by_id && !sandbox_id_is_usable(key)))
		return fail(fault, EIO,
			    "the API's %s route sent a row with no usable %s; check the API's URL",
			    type->resource.route->name, type->sort_by);
	/* An older server has only the aliases. */
	if (!json_get(row, "names") && json_get(row, "aliases"))
		json_set(row, "names", cJSON_Duplicate(json_get(row, "aliases"), true));
	return cJSON_AddItemToObject(list->incoming, key, cJSON_Duplicate(row, true));
}

int list_take(struct resource *resource, struct reply *reply, size_t token_hash, nanos now)
{
	struct list *list = (struct list *)resource;
	const struct route *route = resource->type->route;
	cJSON *data = route->member ? json_get(reply->body, route->member) : reply->body;
	cJSON *row = cJSON_IsArray(data) ? data->child : data;

	while (row && add_row(list, row, &reply->fault))
		row = row->next;
	list->incoming_size += reply->response->body.size;
	char *token = http_header(reply->response, "X-Next-Token");
	bool more = !reply->fault.code && token && *token;

	if (more && hash_string(token) == token_hash)
		fault_set(&reply->fault, EIO,
			  "the API's %s route repeats one page; try again, and check the service's "
			  "status if it lasts",
			  route->name);
	else if (more && (++list->pages == MOST_PAGES || list->incoming_size > MOST_BYTES))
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
	if (no_route && type_of(list)->optional &&
	    (reply->route_disowned || !cJSON_GetArraySize(list->rows)))
		reply->fault.code = 0;
	return finish(list, &reply->fault);
}

void list_release(struct resource *resource)
{
	map_free(&((struct list *)resource)->by_key);
	cJSON_Delete(((struct list *)resource)->rows);
	cJSON_Delete(((struct list *)resource)->incoming);
}

const cJSON *list_find(const struct list *list, const char *key)
{
	const cJSON *row = map_find(&list->by_key, hash_string(key), NULL, NULL);

	return row && strcmp(row->string, key) == 0 ? row : NULL;
}
