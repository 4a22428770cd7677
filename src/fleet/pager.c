#include "fleet/pager.h"

#include <errno.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/timestamp.h"

#define MOST_PAGES 20000
#define MOST_IDLE_PAGES 10
/* A way of listing that has failed is tried again after this long. */
#define RETRY_INTERVAL (30 * SECOND)
/* A range ends when a row from beyond it shows up, so its page needs room for that and for a few
 * rows that are new. */
#define ROWS_PER_RANGE (ROWS_PER_PAGE - 5)
/* A split wastes up to a request, so it takes this many rows to be worth it. */
#define FEWEST_ROWS_TO_SPLIT (2.0 * ROWS_PER_PAGE)

/* A series of pages that follow each other by token. It is either ascending and bounded by time, or
 * in the server's own order. */
struct range {
	struct pager *pager;
	struct request *request;
	char *token;
	bool ascending;
	int64_t from, end; /* inclusive and exclusive */

	int64_t reached; /* the time of the latest row, or ANY_TIME */
	bool rose, fell; /* the time has ever done so from one row to the next */
	bool has_rows;
	double density;	     /* rows a microsecond, on the latest page */
	struct map visited;  /* hashes of tokens and of each page's last ID */
	unsigned idle_pages; /* in a row that brought no new last ID */
};

/* The v1 route gives all running sandboxes in one reply, and has a rate limit of its own. */
const struct route *pager_choose_route(const struct server *server, enum states states,
				       bool one_page, nanos now)
{
	bool lacks_v2 = server->api->config->api == API_V1 || now < server->no_v2_until;
	bool has_v1 = server->api->config->api == API_AUTO && now >= server->no_v1_until &&
		      !throttle_is_closed(e2b_throttle(server->api, &list_v1_route), now);

	return lacks_v2 || (has_v1 && states == STATES_RUNNING && !one_page) ? &list_v1_route
									     : &list_route;
}

/* Takes note that @route has failed with @reply, and tells whether the other one can stand in. */
static bool can_switch(struct server *server, const struct route *route, enum states states,
		       const struct reply *reply, nanos now)
{
	if (route == &list_v1_route) {
		/* After a timeout no time is left for pages, but the next refresh takes them. */
		if (reply->status || reply->fault.code == ETIMEDOUT)
			server->no_v1_until = now + RETRY_INTERVAL;
		return reply->status && server->version == API_V2;
	}
	/* The v1 route lists no paused sandboxes, which must not pass for there being none. */
	if (server->api->config->api != API_AUTO || server->version == API_V2 ||
	    states == STATES_PAUSED || reply->fault.code != EOPNOTSUPP)
		return false;
	/* A 404 that is not the API's own may be a gateway's slip. */
	if (reply->route_disowned)
		server->no_v2_until = now + RETRY_INTERVAL;
	return true;
}

static void on_page(void *context, struct reply *reply, nanos now);

static void ask(struct range *range, nanos now)
{
	const struct pager *pager = range->pager;
	struct page_query query = {
		.route = pager->route,
		.states = pager->states,
		.ascending = range->ascending,
		.started_after = range->from,
		.token = range->token,
	};
	/* There is no reason to wait for the v1 route while the other one can stand in. */
	bool patient =
		pager->patient && (query.route == &list_route || pager->server->version != API_V2);
	struct handler handler = {
		.on_reply = on_page,
		.context = range,
		.background = pager->background,
		.patient = patient,
		.has_fallback = pager->store->loaded,
	};

	range->request = request_list(pager->server->api, &query, handler, now);
}

static struct range *add_range(struct pager *pager, bool ascending, int64_t from, int64_t end,
			       nanos now)
{
	struct range *range = xmalloc(sizeof(*range));

	*range = (struct range){ .pager = pager,
				 .ascending = ascending,
				 .from = from,
				 .end = end,
				 .reached = ANY_TIME };
	VECTOR_PUSH(&pager->ranges, range);
	ask(range, now);
	return range;
}

static void end_range(struct range *range)
{
	struct pager *pager = range->pager;
	size_t at = pager->ranges.count - 1;

	while (pager->ranges.items[at] != range)
		at--;
	pager->ranges.items[at] = pager->ranges.items[--pager->ranges.count];
	queue_cancel(range->request);
	free(range->token);
	map_free(&range->visited);
	free(range);
}

static void end_all_ranges(struct pager *pager)
{
	while (pager->ranges.count)
		end_range(pager->ranges.items[pager->ranges.count - 1]);
}

/* Starts from nothing, also after a way of listing has failed. The newest range goes first, as it
 * is where sandboxes come and go. */
static void begin(struct pager *pager, const struct boundaries *boundaries, nanos now)
{
	/* This is decided once. A long pass that tried ranges again would start over each time. */
	pager->may_use_ranges = pager->route == &list_route && !pager->background &&
				now >= pager->server->no_ranges_until;
	size_t count = boundaries && pager->may_use_ranges ? boundaries->count : 0;
	int64_t end = INT64_MAX;

	end_all_ranges(pager);
	pager->rows = pager->skipped = pager->starts.count = 0;
	for (size_t i = count; i-- > 0; end = boundaries->items[i])
		add_range(pager, true, boundaries->items[i], end, now);
	add_range(pager, count > 0, pager->since, end, now);
}

void pager_start(struct pager *pager, const struct boundaries *boundaries, nanos now)
{
	pager->route = pager_choose_route(pager->server, pager->states, pager->one_page, now);
	begin(pager, boundaries, now);
}

bool pager_is_busy(const struct pager *pager)
{
	return pager->ranges.count > 0;
}

/* If ranges have ever failed on this server, trying them could cost the pages read so far. */
void pager_hurry(struct pager *pager)
{
	if (pager->background)
		pager->may_use_ranges =
			pager->route == &list_route && !pager->server->no_ranges_until;
	pager->background = false;
}

void pager_destroy(struct pager *pager)
{
	end_all_ranges(pager);
	free(pager->ranges.items);
	free(pager->starts.items);
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

struct boundaries pager_boundaries(struct pager *pager)
{
	struct boundaries *starts = &pager->starts, boundaries = { 0 };
	size_t ranges =
		starts->count > ROWS_PER_PAGE ? (starts->count - 1) / ROWS_PER_RANGE + 1 : 1;

	VECTOR_SORT(starts, compare_times);
	for (size_t i = 1; i < ranges; i++) {
		int64_t start = starts->items[i * starts->count / ranges];

		if (start > starts->items[(i - 1) * starts->count / ranges])
			VECTOR_PUSH(&boundaries, start);
	}
	return boundaries;
}

/* The time that @range has yet to cover. No sandbox starts after the @present. */
static int64_t time_left(const struct range *range, int64_t present)
{
	return range->density > 0 ? MIN(range->end, present) - MAX(range->reached, range->from) : 0;
}

static double rows_left(const struct range *range, int64_t present)
{
	return (double)time_left(range, present) * range->density;
}

/* Halves the fullest range, if that is worth it. The bound on splits holds however wrong the
 * guesses are. */
static bool split(struct pager *pager, nanos now)
{
	int64_t present = timestamp_to_micros(e2b_time(pager->server->api, now));
	struct range *fullest = pager->ranges.items[0];

	for (size_t i = 1; i < pager->ranges.count; i++)
		if (rows_left(pager->ranges.items[i], present) > rows_left(fullest, present))
			fullest = pager->ranges.items[i];
	if (rows_left(fullest, present) < FEWEST_ROWS_TO_SPLIT ||
	    pager->splits >= 20 + pager->pages / 10)
		return false;
	int64_t middle = MIN(fullest->end, present) - time_left(fullest, present) / 2;

	pager->splits++;
	add_range(pager, true, middle, fullest->end, now)->density = fullest->density;
	fullest->end = middle;
	return true;
}

static int64_t start_of(const cJSON *row)
{
	struct timespec time;

	return timestamp_parse(json_get_string(row, "startedAt"), &time) ? timestamp_to_micros(time)
									 : ANY_TIME;
}

static void count_row(struct pager *pager, const cJSON *row, bool usable, int64_t start)
{
	bool paused = json_has_string(row, "state", "paused");

	if (start != ANY_TIME)
		VECTOR_PUSH(&pager->starts, start);
	if (pager->states != (paused ? STATES_RUNNING : STATES_PAUSED))
		++*(usable ? &pager->rows : &pager->skipped);
}

/* Returns the last usable ID of the page, or NULL. */
static const char *take_rows(struct range *range, const struct reply *reply)
{
	struct pager *pager = range->pager;
	const char *last_id = NULL;
	int64_t first = ANY_TIME;
	size_t count = 0;

	for (cJSON *row = reply->body->child; row; row = row->next, count++) {
		const char *id = sandbox_id_in(row);
		int64_t start = start_of(row);

		if (start != ANY_TIME) {
			range->rose |= range->reached != ANY_TIME && start > range->reached;
			range->fell |=
				start < range->reached || (range->ascending && start < range->from);
			range->reached = start;
			first = first == ANY_TIME ? start : first;
		}
		if (start < range->end) /* or else another range counts it */
			count_row(pager, row, id != NULL, start);
		if (id) {
			last_id = id;
			store_read_row(pager->store, row, reply->asked, pager->findings);
		}
	}
	range->has_rows |= count > 0;
	if (range->ascending && first != ANY_TIME)
		range->density = range->reached > first
					 ? (double)count / (double)(range->reached - first)
					 : 0;
	return last_id;
}

static bool is_first_visit(struct range *range, uint64_t hash)
{
	if (map_find(&range->visited, hash, NULL, NULL))
		return false;
	map_add(&range->visited, hash, range);
	return true;
}

static bool check_progress(struct range *range, const char *last_id, struct fault *fault)
{
	bool moved = last_id && is_first_visit(range, ~hash_string(last_id));

	range->idle_pages = moved ? 0 : range->idle_pages + 1;
	if (range->pager->route == &list_v1_route)
		return fail(
			fault, EIO,
			"the v1 listing came in pages, which it never does; check the API's URL");
	if (!is_first_visit(range, hash_string(range->token)) ||
	    range->idle_pages > MOST_IDLE_PAGES)
		return fail(
			fault, EIO,
			"the API's paging loops: a next token or a page repeats; try again, and "
			"use api=v1 if it lasts");
	if (range->pager->pages >= MOST_PAGES)
		return fail(fault, EIO,
			    "the listing is past the limit of %d pages; narrow the mount with "
			    "state or metadata",
			    MOST_PAGES);
	return true;
}

/* Whether the server has ignored order or startedAfter, or taken them for metadata filters. A range
 * begins at or before a row that we have seen, so it should not come back empty. */
static bool is_not_as_asked(const struct range *range)
{
	return range->ascending && (range->fell || !(range->has_rows || range->token));
}

static bool is_newest_first(const struct range *range)
{
	return !range->ascending && range->fell && !range->rose;
}

static bool is_complete(const struct range *range)
{
	return !range->token ||
	       (range->ascending ? range->rose && range->reached >= range->end
				 : is_newest_first(range) && range->reached < range->from);
}

/* Asks for what comes after this page, if anything does. */
static bool take_page(struct range *range, struct reply *reply, nanos now)
{
	struct pager *pager = range->pager;
	const char *last_id = take_rows(range, reply);

	pager->pages++;
	if (pager->server->version != API_V2)
		pager->server->version = pager->route == &list_route ? API_V2 : API_V1;
	replace_string(&range->token, http_header(reply->response, "X-Next-Token"));

	if (is_not_as_asked(range)) {
		pager->server->no_ranges_until = now + RETRY_INTERVAL;
		begin(pager, NULL, now);
	} else if (is_complete(range)) {
		end_range(range);
	} else if (!check_progress(range, last_id, &reply->fault)) {
		return false;
	} else if (pager->one_page) {
		pager->overflowed = true;
		end_range(range);
	} else if (is_newest_first(range) && pager->may_use_ranges) {
		add_range(pager, true, range->from, range->reached + 1, now);
		end_range(range);
	} else {
		ask(range, now);
	}
	return true;
}

/* Begins again if there is another way of listing than the one that got @reply. */
static bool try_another_way(struct range *range, const struct reply *reply, nanos now)
{
	struct pager *pager = range->pager;

	if (range->ascending && reply->status == 400)
		pager->server->no_ranges_until = now + RETRY_INTERVAL;
	else if (can_switch(pager->server, pager->route, pager->states, reply, now))
		pager->route = pager->route == &list_route ? &list_v1_route : &list_route;
	else
		return false;
	begin(pager, NULL, now);
	return true;
}

static void on_page(void *context, struct reply *reply, nanos now)
{
	struct range *range = context;
	struct pager *pager = range->pager;

	range->request = NULL;
	if (reply->body)
		pager->round_trip = now - reply->asked;
	if (!(reply->body && take_page(range, reply, now)) && !try_another_way(range, reply, now)) {
		pager->fault = reply->fault;
		end_all_ranges(pager);
	}
	while (pager->ranges.count && pager->ranges.count < list_route.limit && split(pager, now))
		continue;
}
