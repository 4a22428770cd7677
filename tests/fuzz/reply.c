/* The input is a body, after an optional "HTTP 404\nName: value\n\n". It is decoded as the reply of
 * every route, and handed to what consumes that route's replies. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "api/reply.h"
#include "base/json.h"
#include "base/timestamp.h"
#include "cache/freshness.h"
#include "fleet/routes.h"
#include "fleet/store.h"
#include "fuzz.h"
#include "http/throttle.h"
#include "journals.h"
#include "records/history.h"
#include "records/logs.h"
#include "records/metrics.h"
#include "sandboxes/views.h"

#define KEY "e2b_0123456789abcdef"
#define TABS_IN_METRICS 7
#define TABS_IN_HISTORY 9

static const struct filter no_filter;

/* Each line of @text has @tabs tabs. Returns how many there are. A line begins with a time or "-",
 * except in a table of the API's values, which shows a time that is no date as it was sent. */
static size_t check_records(const char *text, size_t tabs)
{
	size_t count = 0;

	REQUIRE(is_printable(text, "\t\n"));
	for (const char *end; *text; text = end + 1, count++) {
		char *first = xstrndup(text, strcspn(text, " \t"));

		REQUIRE(tabs >= TABS_IN_METRICS || strcmp(first, "-") == 0 ||
			timestamp_parse(first, &(struct timespec){ 0 }));
		free(first);
		end = strchr(text, '\n');
		REQUIRE(end && count_of_byte(text, (size_t)(end - text), '\t') == tabs);
	}
	return count;
}

static void check_headers_are_hidden(const cJSON *value, bool in_headers)
{
	for (const cJSON *child = value->child; child; child = child->next) {
		if (in_headers && cJSON_IsString(child))
			REQUIRE(strcmp(child->valuestring, "[redacted]") == 0);
		check_headers_are_hidden(child, child == json_get(value, "headers"));
	}
}

static void check_no_secrets(const cJSON *row)
{
	const cJSON *network = json_get(row, "network"), *rules = json_get(network, "rules");
	const cJSON *proxy = json_get(network, "egressProxy");
	const char *address = json_get_string(proxy, "address");

	REQUIRE(!json_get(row, "envdAccessToken") && !json_get(row, "trafficAccessToken"));
	REQUIRE(!json_get(proxy, "username") && !json_get(proxy, "password"));
	REQUIRE(!address || !strchr(address, '@'));
	if (rules)
		check_headers_are_hidden(rules, false);
}

/* Returns the number of its metadata's pairs. */
static size_t check_sandbox(const struct sandbox *sandbox)
{
	cJSON *row = sandbox_parse_row(sandbox);
	char *row_text = compact(row);
	size_t pairs = (size_t)cJSON_GetArraySize(sandbox_metadata_in(row));

	REQUIRE(strcmp(row_text, sandbox->row) == 0 && is_printable(sandbox->row, ""));
	REQUIRE(strcmp(json_get_string(row, "template"), sandbox->template) == 0);
	REQUIRE(*sandbox->state && cJSON_IsObject(sandbox_metadata_in(row)));
	free(row_text);
	cJSON_Delete(row);
	return pairs;
}

/* Returns the number of sandboxes below @path. */
static size_t check_directory(struct index *index, const char *path)
{
	struct group group = { 0 };
	struct span name;
	size_t count = 0;

	group_set(&group, index, path);
	for (uint64_t position = 0; group_next(&group, &position, &name);) {
		char *child =
			xformat("%s%s%.*s", path, *path ? "/" : "", (int)name.size, name.data);

		REQUIRE(name.size && name.size <= NAME_MAX && is_printable(child, ""));
		REQUIRE(index_has(index, child, !group.of_sandboxes));
		count += group.of_sandboxes ? 1 : check_directory(index, child);
		free(child);
	}
	group_release(&group);
	return count;
}

static void check_store(const struct store *store)
{
	size_t pairs = 0;

	for (size_t i = 0; i < store->shown->count; i++)
		pairs += check_sandbox(store->shown->sandboxes[i]);
	for (const struct row *row = view_rows; row->name; row++) {
		const struct view *view = row->data;
		bool by_pair = strcmp(row->name, "by-metadata") == 0;
		struct index *index = NULL;
		size_t links = check_directory(index_update(&index, view, store->shown), "");

		/* A sandbox can have any number of volumes, with repeats. */
		if (strcmp(row->name, "by-volume") != 0)
			REQUIRE(links == (by_pair ? pairs : store->shown->count));
		index_unref(index);
	}
	check_records(store->events->held.data, 4);
}

/* A commit for each row, so that a repeated ID is a sandbox that changes. */
static void consume_list(cJSON *rows)
{
	struct store store;
	nanos now = 0;

	store_init(&store, &no_filter);
	store.loaded = true;
	for (cJSON *row = rows->child; row; row = row->next) {
		struct reports reports = { 0 };

		check_no_secrets(row);
		if (!sandbox_id_in(row))
			continue;
		store_read_row(&store, row, ++now, &reports);
		store_commit(&store, &reports);
		REQUIRE(listing_find(store.shown, sandbox_id_in(row)));
	}
	check_store(&store);
	store_destroy(&store);
}

static void consume_detail(cJSON *detail)
{
	struct store store;

	check_no_secrets(detail);
	if (!sandbox_id_in(detail))
		return;
	store_init(&store, &no_filter);
	cJSON *copy = cJSON_Duplicate(detail, true);

	store_commit_detail(&store, copy, NULL, 1);
	const struct listing *before = store.shown;

	check_sandbox(before->sandboxes[0]);
	store_commit_detail(&store, detail, NULL, 2);
	REQUIRE(store.shown == before);
	cJSON_Delete(copy);
	store_destroy(&store);
}

/* The server sends @body whatever it is asked. Each pass must end, and the second has no news.
 * Returns the number of lines. */
static size_t consume_journal(const struct journal_type *type, cJSON *body, size_t tabs)
{
	struct journal *journal = test_journal_new(type);
	struct buffer *text = &journal->resource.content->held;
	int64_t now = timestamp_to_micros(timestamp_now());
	size_t sizes[2];
	int answer = 0;

	for (size_t pass = 0; pass < COUNT_OF(sizes); pass++) {
		if (!answer)
			test_journal_begin(journal, true, now);
		answer = PENDING;
		for (int rounds = 0; answer == PENDING; rounds++) {
			char *queries[JOURNAL_WIDEST_ROUND];
			cJSON *bodies[JOURNAL_WIDEST_ROUND];
			struct fault fault;

			for (size_t i = type->format->plan_round(journal, queries); i--;
			     free(queries[i]))
				bodies[i] = body;
			answer = type->format->take_round(journal, bodies, now, &fault);
			REQUIRE(rounds < 20 && (answer <= 0 || is_explained(&fault)));
		}
		sizes[pass] = text->size;
	}
	size_t lines = check_records(text->data, tabs);

	REQUIRE(sizes[0] == sizes[1] && !strstr(text->data, "\t\t") && !strstr(text->data, "\t\n"));
	test_journal_free(journal);
	return lines;
}

static void consume_logs(cJSON *body)
{
	REQUIRE(consume_journal(&sandbox_log, body, 0) <=
		(size_t)cJSON_GetArraySize(json_get(body, "logs")) + 1);
}

static void consume_latest(cJSON *body)
{
	cJSON *row = cJSON_Parse("{\"sandboxID\":\"a\",\"startedAt\":\"2026-01-01T00:00:00Z\"}");
	struct sandbox *sandbox = sandbox_new(row);

	for (cJSON *sample = json_get(body, "sandboxes")->child; sample; sample = sample->next) {
		struct buffer text = { 0 };
		struct fault fault;

		metrics_print_latest(&text, sandbox, sample);
		cJSON *file = json_parse(text.data, text.size, &fault);
		const char *id = json_get_string(file, "sandboxID");

		REQUIRE(id ? strcmp(id, "a") == 0 : strcmp(text.data, "{}\n") == 0);
		cJSON_Delete(file);
		buffer_free(&text);
	}
	sandbox_unref(sandbox);
	cJSON_Delete(row);
}

static void consume_history(cJSON *samples)
{
	struct buffer text = { 0 };

	metrics_print_history(&text, samples);
	const char *records = strchr(text.data, '\n');

	REQUIRE(records && !strstr(records, "\t\t") && !strstr(records, "\t\n"));
	REQUIRE(check_records(records + 1, TABS_IN_METRICS) <= (size_t)cJSON_GetArraySize(samples));
	buffer_free(&text);
}

static void consume_events(cJSON *events)
{
	REQUIRE(consume_journal(&team_history, events, TABS_IN_HISTORY) <=
		(size_t)cJSON_GetArraySize(events));
}

/* This is decoded as the routes of ctl/ are. */
static const struct route command_route = { "pause", redact_nothing, .subject = "sandbox",
					    .method = "POST", .accepted = 204 };

static void check_route(const struct route *route, void (*consume)(cJSON *body),
			struct http_response *response)
{
	char source[] = "E2B_API_KEY";
	struct reply reply = { .status = response->status, .response = response };
	char *token = http_header(response, "X-Next-Token");
	const struct credentials credentials = { .secret = KEY, .source = source };
	enum key_standing standing = (enum key_standing)(response->body.size % (KEY_REFUSED + 1));

	reply_decode(&reply, route, &credentials, &standing);
	REQUIRE(!memmem(response->body.data, response->body.size, KEY, strlen(KEY)));
	if (reply.body) {
		REQUIRE((reply.status == 200 || !reply.body->child) && !reply.fault.code);
		REQUIRE(!token || (*token && !strpbrk(token, "\r\n")));
		REQUIRE(consume); /* the reply to a command has no body */
		consume(reply.body);
	} else if (reply.fault.code == ENOENT) {
		REQUIRE(route->subject && reply.status == 404);
	} else if (!reply.fault.code) {
		REQUIRE(route->method && reply.status / 100 == 2);
	} else {
		REQUIRE(is_explained(&reply.fault) && !strstr(reply.fault.message, KEY));
	}
	cJSON_Delete(reply.body);
	free(reply.secret);
	free(token);
}

static void check_throttle(const struct http_response *response)
{
	struct throttle throttle = { 0 };

	throttle_observe(&throttle, response, 0);
	REQUIRE(throttle.closed_until <= throttle.scarce_until);
	REQUIRE(throttle.scarce_until <= 3600 * SECOND);
	REQUIRE(response->status != 429 || throttle.closed_until > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *input = (const char *)data, *gap = memmem(input, size, "\n\n", 2);
	size_t head =
		gap && size > 5 && memcmp(input, "HTTP ", 5) == 0 ? (size_t)(gap - input) + 2 : 0;
	struct http_response response = { 0 };

	buffer_add(&response.headers, input, head);
	buffer_add(&response.body, input + head, size - head);
	response.status = head ? strtol(response.headers.data + 5, NULL, 10) : 200;
	check_throttle(&response);
	check_route(&list_route, consume_list, &response);
	check_route(&detail_route, consume_detail, &response);
	check_route(sandbox_log.resource.route, consume_logs, &response);
	check_route(latest_sample_type.route, consume_latest, &response);
	check_route(samples_type.route, consume_history, &response);
	check_route(team_history.resource.route, consume_events, &response);
	check_route(&command_route, NULL, &response);
	buffer_free(&response.headers);
	buffer_free(&response.body);
	return 0;
}
