#include "fleet/requests.h"

#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"

static void add_parameter(struct buffer *path, const char *name, const char *value)
{
	buffer_format(path, "%c%s=", strchr(path->data, '?') ? '&' : '?', name);
	text_add_url_encoded(path, value);
}

/* E2B decodes the parameter, decodes it again, splits it, and decodes each piece. Other servers
 * decode less often, so only the characters that need the two inner encodings get them. */
static void add_encoded_twice(struct buffer *out, const char *text)
{
	for (; *text; text++)
		if (strchr("%&=+", *text))
			buffer_format(out, "%%25%02X", *text);
		else
			buffer_add_char(out, *text);
}

static void add_metadata(struct buffer *path, const struct filter *filter)
{
	struct buffer pairs = { 0 };

	for (size_t i = 0; i < filter->metadata.count; i++) {
		buffer_add_string(&pairs, i ? "&" : "");
		add_encoded_twice(&pairs, filter->metadata.items[i].key);
		buffer_add_char(&pairs, '=');
		add_encoded_twice(&pairs, filter->metadata.items[i].value);
	}
	if (pairs.size)
		add_parameter(path, "metadata", pairs.data);
	buffer_free(&pairs);
}

static void add_paging(struct buffer *path, const struct page_query *query)
{
	buffer_format(path, "?limit=%d", ROWS_PER_PAGE);
	if (query->states != STATES_ALL)
		add_parameter(path, "state", states_names[query->states]);
	if (query->ascending)
		add_parameter(path, "order", "asc");
	if (query->ascending && query->started_after != ANY_TIME) {
		struct buffer time = { 0 };

		timestamp_print(&time, timestamp_from_micros(query->started_after), 6);
		add_parameter(path, "startedAfter", time.data);
		buffer_free(&time);
	}
	if (query->token)
		add_parameter(path, "nextToken", query->token);
}

struct request *request_list(struct e2b *api, const struct page_query *query,
			     struct handler handler, nanos now)
{
	struct buffer path = { 0 };

	buffer_add_string(&path, query->route == ROUTE_LIST ? "/v2/sandboxes" : "/sandboxes");
	if (query->route == ROUTE_LIST)
		add_paging(&path, query);
	add_metadata(&path, &api->config->filter);
	return e2b_send(api, query->route, buffer_take(&path), NULL, handler, now);
}

struct request *request_detail(struct e2b *api, const char *id, struct handler handler, nanos now)
{
	return e2b_send(api, ROUTE_DETAIL, xformat("/sandboxes/%s", id), NULL, handler, now);
}
