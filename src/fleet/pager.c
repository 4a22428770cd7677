#include "fleet/pager.h"

#include <errno.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/timestamp.h"

#define MOST_PAGES 20000
#define MOST_IDLE_PAGES 10
/* A split wastes up to a request, so it takes this many rows to be worth it. */
#define FEWEST_ROWS_TO_SPLIT (2.0 * ROWS_PER_PAGE)
/* However wrong its guesses are, a pass splits only so often, and once more for so many pages. */
#define FIRST_SPLITS 20
#define PAGES_PER_SPLIT 10
#define END_OF_TIME INT64_MAX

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

static void on_page(void *context, struct reply *reply, nanos now);

static void ask(struct range *range, nanos now)
{
	const struct pager *pager = range->pager;
	bool has_stand_in = pager->route == &list_v1_route && pager->server->version == API_V2;
	struct page_query query = {
		.route = pager->route,
		.states = pager->states,
		.ascending = range->ascending,
		.started_after = range->from,
		.token = range->token,
	};
	struct handler handler = {
		.on_reply = on_page,
		.context = range,
		.background = pager->background,
		.patient = pager->patient && !has_stand_in,
		.has_fallback = pager->has_fallback || has_stand_in,
	};

	range->request = request_list(pager->server->api, &query, handler, now);
}

static struct range *add_range(struct pager *pager, bool ascending, int64_t from, int64_t end,
			       nanos now)
{
	struct range *range = xmalloc(sizeof(*range));

	*range = (struct range){
		.pager = pager,
		.ascending = ascending,
		.from = from,
		.end = end,
		.reached = ANY_TIME,
	};
	VECTOR_PUSH(&pager->ranges, range);
	ask(range, now);
	return range;
}

static void end_range(struct range *range)
{
	struct pager *pager = range->pager;
	size_t last = pager->ranges.count - 1;
	size_t place = last;

	while (pager->ranges.items[place] != range)
		place--;
	pager->ranges.items[place] = pager->ranges.items[last];
	pager->ranges.count--;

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

/* The newest range goes first, as it is where sandboxes come and go. */
static void add_ranges(struct pager *pager, const struct boundaries *boundaries, nanos now)
{
	int64_t end = END_OF_TIME;

	for (size_t i = boundaries->count; i > 0; i--) {
		int64_t from = boundaries->items[i - 1];

		add_range(pager, true, from, end, now);
		end = from;
	}
	add_range(pager, true, pager->since, end, now);
}

/* Starts from nothing, also after a way of listing has failed. Whether to use ranges is decided
 * only here, because a long pass that tried them again and again would start over each time. */
static void begin(struct pager *pager, const struct boundaries *boundaries, nanos now)
{
	bool has_ranges = pager->route == &list_route && now >= pager->server->no_ranges_until;

	end_all_ranges(pager);
	tally_clear(&pager->tally);
	pager->may_use_ranges = has_ranges && !pager->background;
	if (pager->may_use_ranges && boundaries && boundaries->count)
		add_ranges(pager, boundaries, now);
	else
		add_range(pager, false, pager->since, END_OF_TIME, now);
}

void pager_start(struct pager *pager, const struct boundaries *boundaries, nanos now)
{
	pager->route =
		capabilities_choose_route(pager->server, pager->states, pager->one_page, now);
	begin(pager, boundaries, now);
}

bool pager_is_busy(const struct pager *pager)
{
	return pager->ranges.count > 0;
}

/* If ranges have ever failed on this server, trying them could cost the pages read so far. */
void pager_hurry(struct pager *pager)
{
	bool ranges_have_failed = pager->server->no_ranges_until != 0;

	if (!pager->background)
		return;
	pager->background = false;
	pager->may_use_ranges = pager->route == &list_route && !ranges_have_failed;
}

void pager_destroy(struct pager *pager)
{
	end_all_ranges(pager);
	free(pager->ranges.items);
	tally_clear(&pager->tally);
}

/* Returns the time that @range has yet to cover. No sandbox starts after the @present. */
static int64_t time_left(const struct range *range, int64_t present)
{
	return MIN(range->end, present) - MAX(range->reached, range->from);
}

static double rows_left(const struct range *range, int64_t present)
{
	if (range->density <= 0)
		return 0;
	return (double)time_left(range, present) * range->density;
}

static struct range *fullest_range(const struct pager *pager, int64_t present)
{
	struct range *fullest = pager->ranges.items[0];

	for (size_t i = 1; i < pager->ranges.count; i++)
		if (rows_left(pager->ranges.items[i], present) > rows_left(fullest, present))
			fullest = pager->ranges.items[i];
	return fullest;
}

static bool may_split(const struct pager *pager)
{
	bool has_room = pager->ranges.count < list_route.limit;
	size_t most_splits = FIRST_SPLITS + pager->pages / PAGES_PER_SPLIT;

	return pager_is_busy(pager) && has_room && pager->splits < most_splits;
}

/* Halves the fullest range, for as long as that is allowed and worth it. */
static void split_ranges(struct pager *pager, nanos now)
{
	int64_t present = timestamp_to_micros(e2b_time(pager->server->api, now));

	while (may_split(pager)) {
		struct range *fullest = fullest_range(pager, present);

		if (rows_left(fullest, present) < FEWEST_ROWS_TO_SPLIT)
			return;

		int64_t middle = MIN(fullest->end, present) - time_left(fullest, present) / 2;
		struct range *upper_half = add_range(pager, true, middle, fullest->end, now);

		upper_half->density = fullest->density;
		fullest->end = middle;
		pager->splits++;
	}
}

static int64_t start_of(const cJSON *row)
{
	struct timespec time;

	if (!timestamp_parse(json_get_string(row, "startedAt"), &time))
		return ANY_TIME;
	return timestamp_to_micros(time);
}

/* Notes in which order the rows come, given the @start of the next one. */
static void follow_order(struct range *range, int64_t start)
{
	bool is_before_range = range->ascending && start < range->from;

	if (range->reached != ANY_TIME && start > range->reached)
		range->rose = true;
	if (start < range->reached || is_before_range)
		range->fell = true;
	range->reached = start;
}

/* The latest page had @count rows, of which the first began at @first. */
static void estimate_density(struct range *range, size_t count, int64_t first)
{
	if (!range->ascending || first == ANY_TIME)
		return;
	if (range->reached > first)
		range->density = (double)count / (double)(range->reached - first);
	else
		range->density = 0;
}

/* A row without a state has the one that was asked for. If both were, the row is of no use, and the
 * fleet starts over when it sees .omits_state. The v1 route lists only the running. */
static void supply_state(const struct pager *pager, cJSON *row)
{
	if (pager->route != &list_route || !json_is_blank(json_get(row, "state")))
		return;
	pager->server->omits_state = true;
	if (pager->states != STATES_ALL)
		json_set_text(row, "state", states_names[pager->states]);
}

/* Hands the rows of a page to the store. Lends the last usable ID among them, or gives NULL. */
static const char *take_rows(struct range *range, const struct reply *reply)
{
	struct pager *pager = range->pager;
	const char *last_id = NULL;
	int64_t first = ANY_TIME;
	size_t count = 0;

	for (cJSON *row = reply->body->child; row; row = row->next) {
		const char *id = sandbox_id_in(row);
		int64_t start = start_of(row);

		count++;
		range->has_rows = true;
		if (first == ANY_TIME)
			first = start;
		if (start != ANY_TIME)
			follow_order(range, start);
		if (id)
			supply_state(pager, row);
		if (start < range->end) /* or else the next range counts it */
			tally_add(&pager->tally, pager->states, row, start);
		if (id) {
			last_id = id;
			store_read_row(pager->store, row, reply->asked, pager->reports);
		}
	}
	estimate_density(range, count, first);
	return last_id;
}

static bool is_first_visit(struct range *range, uint64_t hash)
{
	if (map_find(&range->visited, hash, NULL, NULL))
		return false;
	map_add(&range->visited, hash, range);
	return true;
}

/* A token may be spelled like an ID, so the hashes of IDs are inverted to keep the two apart. */
static bool is_going_in_circles(struct range *range, const char *last_id)
{
	if (last_id && is_first_visit(range, ~hash_string(last_id)))
		range->idle_pages = 0;
	else
		range->idle_pages++;
	if (range->idle_pages > MOST_IDLE_PAGES)
		return true;
	return !is_first_visit(range, hash_string(range->token));
}

/* Checks that it makes sense to follow the next token of @range. */
static bool check_progress(struct range *range, const char *last_id, struct fault *fault)
{
	if (range->pager->route == &list_v1_route)
		return fail(fault, EIO,
			    "the v1 listing came in pages, which it never does; "
			    "check the API's URL");
	if (is_going_in_circles(range, last_id))
		return fail(fault, EIO,
			    "the API's paging loops: a next token or a page repeats; "
			    "try again, and use api=v1 if it lasts");
	if (range->pager->pages >= MOST_PAGES)
		return fail(fault, EIO,
			    "the listing is past the limit of %d pages; "
			    "narrow the mount with state or metadata",
			    MOST_PAGES);
	return true;
}

/* Whether the server has ignored order or startedAfter, or taken them for metadata filters. A range
 * begins at or before a row that we have seen, so it should not come back empty. */
static bool is_not_as_asked(const struct range *range)
{
	bool came_back_empty = !range->has_rows && !range->token;

	return range->ascending && (range->fell || came_back_empty);
}

static bool is_newest_first(const struct range *range)
{
	return !range->ascending && range->fell && !range->rose;
}

static bool is_complete(const struct range *range)
{
	if (!range->token)
		return true;
	if (range->ascending)
		return range->rose && range->reached >= range->end;
	return is_newest_first(range) && range->reached < range->from;
}

/* Goes on with a range that has more pages. */
static void ask_for_more(struct range *range, nanos now)
{
	struct pager *pager = range->pager;

	if (pager->one_page) {
		pager->overflowed = true;
		end_range(range);
	} else if (is_newest_first(range) && pager->may_use_ranges) {
		/* Only an ascending range can be split, so the rest is read from its other end. */
		add_range(pager, true, range->from, range->reached + 1, now);
		end_range(range);
	} else {
		ask(range, now);
	}
}

/* Takes a good reply. Returns false, with the fault in @reply, if the paging has gone wrong. */
static bool take_page(struct range *range, struct reply *reply, nanos now)
{
	struct pager *pager = range->pager;
	const char *last_id = take_rows(range, reply);

	pager->pages++;
	pager->round_trip = now - reply->asked;
	capabilities_note_page(pager->server, pager->route);
	replace_string(&range->token, http_header(reply->response, "X-Next-Token"));

	if (is_not_as_asked(range)) {
		capabilities_avoid_ranges(pager->server, now);
		begin(pager, NULL, now);
		return true;
	}
	if (is_complete(range)) {
		end_range(range);
		return true;
	}
	if (!check_progress(range, last_id, &reply->fault))
		return false;
	ask_for_more(range, now);
	return true;
}

/* Begins again if there is another way of listing than the one that got @reply, or else fails. */
static void take_failure(struct range *range, const struct reply *reply, nanos now)
{
	struct pager *pager = range->pager;

	if (range->ascending && reply->status == 400) {
		capabilities_avoid_ranges(pager->server, now);
		begin(pager, NULL, now);
		return;
	}

	const struct route *other =
		capabilities_note_failure(pager->server, pager->route, pager->states, reply, now);

	if (other) {
		pager->route = other;
		begin(pager, NULL, now);
	} else {
		pager->fault = reply->fault;
		pager->was_cut_short = reply->was_cut_short;
		end_all_ranges(pager);
	}
}

static void on_page(void *context, struct reply *reply, nanos now)
{
	struct range *range = context;
	struct pager *pager = range->pager;

	range->request = NULL;
	if (!reply->body || !take_page(range, reply, now))
		take_failure(range, reply, now);
	split_ranges(pager, now);
}
