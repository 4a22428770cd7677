#include "templates/list.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/log.h"
#include "base/text.h"

/* These two stop a server whose pages never end. They allow some 70,000 templates. */
#define MOST_PAGES 1000
#define MOST_BYTES ((size_t)32 << 20)
/* A tree of cJSON takes about this many times the size of its text. */
#define TREE_OVERHEAD 6
/* Most lists change slowly, and their routes count toward the team's rate limit. */
#define SLOW_LIFETIME (10 * SECOND)
/* This is the most by which other lists can extend the lifetime of a long one. */
#define LONGEST_EXTENSION (300 * SECOND)

static const struct list_type *type_of(const struct list *list)
{
	return (const struct list_type *)list->resource.type; /* its first member */
}

static struct lists *lists_of(const struct list *list)
{
	return list->resource.pool->owner;
}

static const struct config *config_of(const struct list *list)
{
	return list->resource.pool->cache->config;
}

static const char *name_of(const struct list *list)
{
	return list->resource.type->route->name;
}

nanos list_lifetime(const struct list *list)
{
	nanos ttl = MAX(config_of(list)->ttl, MOMENT);
	nanos slow_lifetime = MAX(ttl, SLOW_LIFETIME);

	if (!list->is_long)
		return type_of(list)->is_directory ? ttl : slow_lifetime;
	/* A path to a build needs two lists. If both are long, each would be too old by the time
	 * that the other has come. So a long list does not age while others are on their way. */
	nanos extension = lists_of(list)->paging_time - list->paging_time;

	return slow_lifetime + MIN(extension, LONGEST_EXTENSION);
}

static int demand_within(struct list *list, nanos lifetime, struct demand *demand)
{
	const struct policy policy = { .ttl = lifetime, .max_stale = config_of(list)->max_stale };

	return resource_demand(&list->resource, &policy, demand);
}

static bool is_fresh(const struct list *list, nanos now)
{
	return freshness_is_fresh(list->resource.freshness, list_lifetime(list), now);
}

int list_get(struct lists *lists, const struct list_type *type, const char *key,
	     struct demand *demand, struct list **list)
{
	struct resource *resource = resource_use(&lists->pool, &type->resource, key);

	*list = (struct list *)resource;
	if (is_fresh(*list, demand->now))
		return demand_within(*list, list_lifetime(*list), demand);
	/* The cache goes by ttl, which is never more than the list's own lifetime. */
	return resource_get(&lists->pool, &type->resource, key, demand, &resource);
}

int list_demand_to_ttl(struct list *list, struct demand *demand)
{
	return demand_within(list, config_of(list)->ttl, demand);
}

void list_prefetch_like(const struct list *model, const char *key, nanos now)
{
	struct pool *pool = model->resource.pool;
	const struct list *known = resource_find(pool, model->resource.type, key);

	if (!known || !is_fresh(known, now))
		resource_prefetch(pool, model->resource.type, key, now);
}

const cJSON *list_find(const struct list *list, const char *name)
{
	assert(type_of(list)->is_directory);
	return string_map_get(&list->by_name, name);
}

void list_print_table(struct buffer *out, const struct list *list)
{
	const char *const *columns = type_of(list)->columns;

	assert(list->rows);
	json_print_header(out, columns);
	for (const cJSON *row = list->rows->child; row; row = row->next) {
		buffer_add_char(out, '\n');
		json_print_cells(out, columns, row);
	}
}

static void count_memory(struct list *list)
{
	list->resource.memory = TREE_OVERHEAD * (list->bytes + list->incoming.bytes);
}

static void discard_pages(struct list *list)
{
	cJSON_Delete(list->incoming.rows);
	free(list->incoming.next_token);
	list->incoming = (struct list_pages){ 0 };
	count_memory(list);
}

static void discard_rows(struct list *list)
{
	string_map_free(&list->by_name, NULL);
	cJSON_Delete(list->rows);
	list->rows = NULL;
}

void list_release(struct resource *resource)
{
	struct list *list = (struct list *)resource;

	discard_rows(list);
	discard_pages(list);
}

/* No limit is sent, as the default is the largest. */
static void ask_for_page(struct list *list, nanos now)
{
	const struct list_type *type = type_of(list);
	struct buffer path = { 0 };

	buffer_add_string(&path, list->uses_older_path ? type->older_path : type->prefix);
	buffer_add_string(&path, list->resource.item.key);
	if (type->suffix)
		buffer_add_string(&path, type->suffix);
	if (list->incoming.next_token) {
		buffer_add_string(&path, "?nextToken=");
		text_add_url_encoded(&path, list->incoming.next_token);
	}
	list->incoming.asked = now;
	resource_ask(&list->resource, buffer_take(&path), 0, now);
}

/* Whether a fetch that was stopped has left @pages that are new enough to be part of a list. */
static bool can_go_on(const struct list_pages *pages, nanos now)
{
	return pages->next_token && now - pages->arrived < SLOW_LIFETIME;
}

static void begin_pages(struct list *list)
{
	discard_pages(list);
	list->incoming.rows = type_of(list)->sort_by ? cJSON_CreateObject() : cJSON_CreateArray();
}

void list_ask(struct resource *resource, nanos now)
{
	struct list *list = (struct list *)resource;

	if (!can_go_on(&list->incoming, now))
		begin_pages(list);
	ask_for_page(list, now);
}

static void index_by_name(struct list *list)
{
	struct buffer name = { 0 };

	for (cJSON *row = list->rows->child; row; row = row->next) {
		text_add_name(&name, row->string);
		string_map_put(&list->by_name, name.data, row);
		buffer_cut(&name, 0);
	}
	buffer_free(&name);
}

/* Replaces the rows of @list with those that have come. */
static void commit(struct list *list)
{
	const struct list_type *type = type_of(list);
	struct list_pages *pages = &list->incoming;

	if (pages->odd_rows > list->odd_rows)
		log_notice("left out %zu of the rows on the API's %s route, as they have no %s",
			   pages->odd_rows, name_of(list), type->sort_by);
	discard_rows(list);
	list->rows = pages->rows;
	list->is_long = pages->count > 1;
	list->odd_rows = pages->odd_rows;
	list->paging_time = lists_of(list)->paging_time;
	list->bytes = pages->bytes;
	pages->rows = NULL;
	discard_pages(list);
	if (type->sort_by)
		json_sort(list->rows);
	if (type->is_directory)
		index_by_name(list);
}

/* Ends the fetch with @fault, and returns its errno. The old rows stay. */
static int abandon(struct list *list, const struct fault *fault)
{
	assert(fault->code);
	discard_pages(list);
	list->uses_older_path = false;
	return fault->code;
}

/* Whether the rows that have come can pass for the list. */
static bool check_rows(const struct list *list, struct fault *fault)
{
	const struct list_type *type = type_of(list);

	if (list->incoming.rows->child)
		return true;
	/* Several rows of which none is usable are a reply of another shape, not an empty list. */
	if (list->incoming.odd_rows > 1)
		return fail(fault, EIO,
			    "no row on the API's %s route has a %s; check that the server "
			    "implements this route as E2B does",
			    name_of(list), type->sort_by);
	if (type->if_empty)
		return fail(fault, ENODATA, "%s", type->if_empty);
	return true;
}

/* Ends the fetch after its last page. Returns 0, or an errno that it has put into @fault. */
static int finish(struct list *list, struct fault *fault)
{
	if (!check_rows(list, fault))
		return abandon(list, fault);
	commit(list);
	return 0;
}

static void add_row(struct list *list, cJSON *row)
{
	const char *sort_by = type_of(list)->sort_by;

	if (!sort_by) {
		cJSON_AddItemToArray(list->incoming.rows, cJSON_Duplicate(row, true));
		return;
	}
	const cJSON *key = json_get(row, sort_by);

	/* The parser keeps a number as raw text, which serves as an ID too. */
	if (!cJSON_IsString(key) && !cJSON_IsRaw(key)) {
		list->incoming.odd_rows++;
		return;
	}
	/* An older server has only the aliases. */
	if (!json_get(row, "names") && json_get(row, "aliases"))
		json_set(row, "names", cJSON_Duplicate(json_get(row, "aliases"), true));
	cJSON_AddItemToObject(list->incoming.rows, key->valuestring, cJSON_Duplicate(row, true));
}

static void add_page(struct list *list, const struct reply *reply)
{
	const char *member = list->resource.type->route->member;
	cJSON *data = member ? json_get(reply->body, member) : reply->body;

	list->incoming.count++;
	list->incoming.bytes += reply->response->body.size;
	count_memory(list);
	if (!cJSON_IsArray(data)) {
		add_row(list, data);
		return;
	}
	for (cJSON *row = data->child; row; row = row->next)
		add_row(list, row);
}

/* Counts the wait for a page of a long list. Time in which several were on their way counts once,
 * and the limit of timeout keeps a suspend from counting. */
static void count_paging_time(const struct list *list, nanos now)
{
	struct lists *lists = lists_of(list);
	nanos waited = now - MAX(list->incoming.asked, lists->counted_until);

	lists->paging_time += MIN(waited, config_of(list)->timeout);
	lists->counted_until = now;
}

/* Whether the page that @token leads to may be asked for. */
static bool check_next_page(const struct list *list, const char *token, struct fault *fault)
{
	const struct list_pages *pages = &list->incoming;

	if (pages->next_token && strcmp(token, pages->next_token) == 0)
		return fail(fault, EIO,
			    "the API's %s route repeats one page; try again, and check the "
			    "service's status if it lasts",
			    name_of(list));
	if (pages->count == MOST_PAGES || pages->bytes > MOST_BYTES)
		return fail(fault, EFBIG,
			    "the API's %s route has more rows than e2bfs can hold; use the API "
			    "itself",
			    name_of(list));
	return true;
}

int list_take(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct list *list = (struct list *)resource;
	char *token = http_header(reply->response, "X-Next-Token");

	(void)tag;
	add_page(list, reply);
	list->incoming.arrived = now;
	if (token || list->incoming.next_token)
		count_paging_time(list, now);
	if (!token)
		return finish(list, &reply->fault);
	if (!check_next_page(list, token, &reply->fault)) {
		free(token);
		return abandon(list, &reply->fault);
	}
	replace_string(&list->incoming.next_token, token);
	ask_for_page(list, now);
	return PENDING;
}

/* Whether the @reply that says that the route is missing stands for an empty list. */
static bool is_empty_without_route(const struct list *list, const struct reply *reply)
{
	/* If the route has given rows before, a bare 404 is more likely a gateway's. */
	bool had_rows = cJSON_GetArraySize(list->rows) > 0;

	return type_of(list)->is_optional && (reply->route_disowned || !had_rows);
}

int list_take_fault(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct list *list = (struct list *)resource;
	bool lacks_route = reply->fault.code == EOPNOTSUPP && list->incoming.count == 0;

	(void)tag;
	if (!lacks_route)
		return abandon(list, &reply->fault);
	/* The path that works is kept, so later fetches do not ask for the missing one first. */
	if (type_of(list)->older_path && !list->incoming.has_tried_one_path) {
		log_debug("one path of the %s route is missing, so the other is tried",
			  name_of(list));
		list->incoming.has_tried_one_path = true;
		list->uses_older_path = !list->uses_older_path;
		ask_for_page(list, now);
		return PENDING;
	}
	if (!is_empty_without_route(list, reply))
		return abandon(list, &reply->fault);
	log_debug("the server has no %s route, so that list is empty", name_of(list));
	reply->fault.code = 0;
	return finish(list, &reply->fault);
}
