#include "cache/fleet/pager.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/map.h"
#include "base/timestamp.h"
#include "cache/sandbox.h"

#define MOST_IDLE_PAGES 10
/* A split wastes up to a request, so it takes this many rows to be worth it. */
#define FEWEST_ROWS_TO_SPLIT (2.0 * ROWS_PER_PAGE)

/* Times are startedAt in microseconds. */
struct range {
	struct pager *pager;
	bool open, ascending;
	int64_t from, end; /* ascending: from inclusive, end exclusive */
	int64_t reached;
	double density; /* rows a microsecond, on the latest page */
	char *token;
	struct request *request;
	struct map visited; /* hashes of tokens and of each page's last ID */
	unsigned idle_pages;
};

struct pager {
	struct pager_plan plan;
	struct pager_result result;
	bool v1, v2_disowned;
	size_t splits;
	char *turning_token; /* where newest-first stopped, in case we have to go on from there */
	struct range ranges[PAGER_MOST_RANGES];
};

/* A page, as far as paging goes. Times are ANY_TIME, and IDs NULL, if no row had one. */
struct page {
	size_t rows;
	int64_t first, last;
	const char *first_id, *last_id;
	bool rising;
};

#define EACH_RANGE(range, pager)                                                                   \
	struct range *range = (pager)->ranges;                                                     \
	(range) < (pager)->ranges + PAGER_MOST_RANGES;                                             \
	(range)++

static void end_range(struct range *range)
{
	queue_cancel(range->request);
	free(range->token);
	map_free(&range->visited);
	*range = (struct range){ .pager = range->pager };
}

void pager_cancel(struct pager *pager)
{
	if (!pager)
		return;
	for (EACH_RANGE(range, pager))
		end_range(range);
	free(pager->turning_token);
	free(pager);
}

static void finish(struct pager *pager, const struct fault *fault, nanos now)
{
	struct pager_plan plan = pager->plan;
	struct pager_result result = pager->result;

	pager_cancel(pager);
	result.fault = fault;
	plan.on_end(plan.context, &result, now);
}

static double rows_left(const struct range *range)
{
	return range->density > 0 ? (double)(range->end - range->reached) * range->density : 0;
}

/* Halves the fullest range into @unused. The bound on splits holds whatever the guesses
 * are worth. */
static bool split(struct pager *pager, struct range *unused)
{
	struct range *fullest = pager->ranges;

	for (EACH_RANGE(range, pager))
		if (rows_left(range) > rows_left(fullest))
			fullest = range;
	if (rows_left(fullest) < FEWEST_ROWS_TO_SPLIT ||
	    pager->splits >= 20 + pager->result.pages / 10)
		return false;
	pager->splits++;
	unused->open = unused->ascending = true;
	unused->from = unused->reached =
		fullest->reached + (fullest->end - fullest->reached + 1) / 2;
	unused->end = fullest->end;
	unused->density = fullest->density;
	fullest->end = unused->from;
	return true;
}

static unsigned width(const struct pager *pager, nanos now)
{
	(void)now;
	return *pager->plan.width;
}

static void on_page(void *context, struct reply *reply, nanos now);

static void ask(struct range *range, nanos now)
{
	const struct pager_plan *plan = &range->pager->plan;
	struct page_query query = {
		.filter = plan->filter,
		.v1 = range->pager->v1,
		.states = plan->states,
		.ascending = range->ascending,
		.started_after = range->from,
		.token = range->token,
	};

	range->request = request_list(
		plan->api, &query,
		(struct handler){ on_page, range, .background = plan->background }, now);
}

/* Keeps as many requests going as the width allows, and ends the walk when none is left. */
static void proceed(struct pager *pager, nanos now)
{
	unsigned busy = 0;

	for (EACH_RANGE(range, pager))
		busy += range->request != NULL;
	for (EACH_RANGE(range, pager)) {
		if (range->open && !range->request && busy < width(pager, now)) {
			ask(range, now);
			busy++;
		}
	}
	for (EACH_RANGE(range, pager)) {
		if (!range->open && busy < width(pager, now) && split(pager, range)) {
			ask(range, now);
			busy++;
		}
	}
	if (!busy)
		finish(pager, NULL, now);
}

static int64_t start_of(const cJSON *row)
{
	struct timespec time;

	return timestamp_parse(json_get_string(row, "startedAt"), &time) ? timestamp_to_micros(time)
									 : ANY_TIME;
}

static struct page take_rows(struct range *range, const struct reply *reply)
{
	struct pager *pager = range->pager;
	struct page page = { .first = ANY_TIME, .last = ANY_TIME, .rising = true };

	for (cJSON *row = reply->body->child; row; row = row->next) {
		const char *id = sandbox_id_in(row);
		int64_t start = start_of(row);

		page.rows++;
		if (start != ANY_TIME) {
			page.rising = page.rising && start >= page.last;
			page.first = page.first == ANY_TIME ? start : page.first;
			page.last = start;
		}
		if (id) {
			page.first_id = page.first_id ? page.first_id : id;
			page.last_id = id;
			pager->plan.on_row(pager->plan.context, row, reply->asked);
		}
		if (!range->ascending || start < range->end) /* else another range has it */
			++*(id ? &pager->result.rows : &pager->result.skipped);
	}
	return page;
}

/* Whether the server has heeded order and startedAfter. Ties come by falling ID. */
static bool is_as_asked(const struct range *range, const struct page *page)
{
	if (page->first == ANY_TIME)
		return !page->rows;
	if (page->first == page->last && page->first_id &&
	    strcmp(page->first_id, page->last_id) < 0)
		return false;
	return page->rising && page->first >= range->from;
}

static void turn_to_ranges(struct range *range, int64_t reached)
{
	struct pager *pager = range->pager;

	pager->turning_token = range->token;
	range->token = NULL;
	end_range(range);
	range->open = range->ascending = true;
	range->from = pager->plan.since;
	range->end = reached + 1;
}

static void turn_back(struct pager *pager)
{
	pager->plan.server->ignores_order = true;
	for (EACH_RANGE(range, pager))
		end_range(range);
	pager->ranges[0].open = true;
	pager->ranges[0].token = pager->turning_token;
	pager->turning_token = NULL;
}

static bool is_first_visit(struct range *range, uint64_t hash)
{
	if (map_find(&range->visited, hash, NULL, NULL))
		return false;
	map_add(&range->visited, hash, range);
	return true;
}

static bool check_progress(struct range *range, const struct page *page, const char *token,
			   struct fault *fault)
{
	bool moved = page->last_id && is_first_visit(range, ~hash_string(page->last_id));

	range->idle_pages = moved ? 0 : range->idle_pages + 1;
	if (!is_first_visit(range, hash_string(token)) || range->idle_pages > MOST_IDLE_PAGES)
		return fail(
			fault, EIO,
			"the API's paging loops: a next token or a page repeats; try again, and "
			"use api=v1 if it lasts");
	if (range->pager->result.pages >= PAGER_MOST_PAGES)
		return fail(fault, EIO,
			    "the listing is past the limit of %d pages; narrow the mount with "
			    "state or metadata",
			    PAGER_MOST_PAGES);
	return true;
}

/* Prepares @range for its next page, or closes it. */
static bool advance(struct range *range, const struct page *page, const char *token,
		    struct fault *fault, nanos now)
{
	struct pager *pager = range->pager;
	bool dated = page->last != ANY_TIME;

	if (token && pager->v1)
		return fail(
			fault, EIO,
			"the v1 listing came in pages, which it never does; check the API's URL");
	if (!token || (dated && (range->ascending ? page->last >= range->end
						  : page->last < pager->plan.since))) {
		end_range(range);
		return true;
	}
	if (!check_progress(range, page, token, fault))
		return false;
	replace_string(&range->token, xstrdup(token));

	if (range->ascending && dated) {
		int64_t span = page->last - page->first;

		range->reached = page->last;
		range->density = span ? (double)page->rows / (double)span : 0;
	} else if (!range->ascending && dated && !pager->plan.server->ignores_order &&
		   pager->result.pages >= pager->plan.pages_in_a_row && width(pager, now) > 1) {
		turn_to_ranges(range, page->last);
	}
	return true;
}

/* Whether an older server is a possible reason for @reply, and the walk has adapted to that. */
static bool adapt(struct range *range, const struct reply *reply)
{
	struct pager *pager = range->pager;

	if (reply->status == 400 && range->ascending) {
		turn_back(pager);
		return true;
	}
	/* v1 lists no paused sandboxes, and must not be taken to say that there are none. */
	if (reply->fault.code != EOPNOTSUPP || pager->plan.server->api_is_certain || pager->v1 ||
	    pager->plan.states == STATES_PAUSED)
		return false;
	pager->v1 = true;
	pager->v2_disowned = reply->route_disowned;
	return true;
}

static bool take_page(struct range *range, struct reply *reply, nanos now)
{
	struct pager *pager = range->pager;
	struct pager_result before = pager->result;
	struct page page = take_rows(range, reply);

	/* A stray 404, as from a gateway, must not hide the paused for good. */
	pager->plan.server->api_is_certain |= !pager->v1 || pager->v2_disowned;
	pager->plan.server->api = pager->v1 ? API_V1 : API_V2;
	pager->plan.server->has_answered = true;
	if (!pager->result.pages++)
		pager->result.newest = page.first;
	if (!range->ascending || is_as_asked(range, &page)) {
		char *token = http_header(reply->response, "X-Next-Token");
		bool advanced = advance(range, &page, token, &reply->fault, now);

		free(token);
		return advanced;
	}
	pager->result.rows = before.rows;
	pager->result.skipped = before.skipped;
	turn_back(pager);
	return true;
}

static void on_page(void *context, struct reply *reply, nanos now)
{
	struct range *range = context;

	range->request = NULL;
	if (reply->fault.code ? adapt(range, reply) : take_page(range, reply, now))
		proceed(range->pager, now);
	else
		finish(range->pager, &reply->fault, now);
}

struct pager *pager_start(const struct pager_plan *plan, nanos now)
{
	struct pager *pager = xzalloc(sizeof(*pager));

	pager->plan = *plan;
	pager->v1 = plan->server->api == API_V1 && plan->server->api_is_certain;
	for (EACH_RANGE(range, pager))
		range->pager = pager;
	pager->ranges[0].open = true;
	ask(&pager->ranges[0], now);
	return pager;
}
