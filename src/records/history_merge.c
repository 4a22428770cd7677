#include "records/history_merge.h"

#include <errno.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/map.h"
#include "base/timestamp.h"
#include "cache/freshness.h"
#include "records/history_line.h"

/* The pages of a round still join if this many events come between two of them. */
#define OVERLAP 10
/* A round begins with one page, as that is usually all that is needed, and grows to this. */
#define WIDEST_ROUND 12
/* While events pour in, a round can miss the gap that it was aimed at. */
#define MOST_FRUITLESS_ROUNDS 10
/* An event can show up this long after its time, and so in the middle of those that we know. */
#define LATENESS_MICROS ((int64_t)10 * 1000 * 1000)

struct event {
	uint64_t hash; /* of its ID */
	int64_t micros;
	bool known; /* an earlier fetch has dealt with it */
	bool shown; /* its line has been handed out, or lies before the beginning of the file */

	/* These last for one fetch. */
	bool joined; /* nothing is missing between it and the newest event */
	long depth;  /* if so: its offset as of the fetch's first page */
	char *line;  /* NULL if there is nothing to show */
};

struct page {
	long offset;
	VECTOR(struct event *) events;
};

struct fetch {
	int64_t began;
	VECTOR(struct page) loose; /* the pages that have not joined yet */
	long depth;		   /* of the oldest joined event, plus 1 */
	int64_t oldest;		   /* that event's time */
	long known_run;		   /* how many known events its page ends in */
	bool at_end;		   /* there is no older one */
	bool had_gap;		   /* a round has left a gap */
	unsigned fruitless;	   /* rounds in a row */

	struct round {
		unsigned width, sent, received;
		long offset;  /* of its first page */
		long depth;   /* of the fetch, when the round began */
		size_t loose; /* the fetch's loose pages by then */
		long shift;   /* how many events its pages show to be newer than the first page */
	} round;
};

struct history_merge {
	struct map events;
	bool started;	 /* a fetch has found events, so later ones only catch up */
	int64_t horizon; /* events up to this time are dealt with, and forgotten */
	int64_t settled; /* no late event up to this time is still to be found */
	struct fetch fetch;
};

struct history_merge *history_merge_new(void)
{
	struct history_merge *merge = xzalloc(sizeof(*merge));

	merge->horizon = INT64_MIN;
	return merge;
}

/* Frees all that belongs to the fetch, and the events that need not be recognised later. */
static void end_fetch(struct history_merge *merge)
{
	struct map old = merge->events;
	struct event *event;

	merge->events = (struct map){ 0 };
	MAP_FOREACH (event, &old) {
		replace_string(&event->line, NULL);
		event->joined = false;
		if (event->known && event->micros > merge->horizon)
			map_add(&merge->events, event->hash, event);
		else
			free(event);
	}
	map_free(&old);
	for (size_t i = 0; i < merge->fetch.loose.count; i++)
		free(merge->fetch.loose.items[i].events.items);
	free(merge->fetch.loose.items);
	merge->fetch = (struct fetch){ 0 };
}

void history_merge_free(struct history_merge *merge)
{
	if (!merge)
		return;
	merge->horizon = INT64_MAX;
	end_fetch(merge);
	free(merge);
}

void history_merge_begin(struct history_merge *merge)
{
	end_fetch(merge);
	merge->fetch.round.width = 1;
}

bool history_merge_next_page(struct history_merge *merge, size_t *offset)
{
	struct round *round = &merge->fetch.round;

	if (round->sent == round->width)
		return false;
	*offset = (size_t)round->offset + (size_t)round->sent++ * (EVENTS_PER_PAGE - OVERLAP);
	return true;
}

static uint64_t hash_of(const cJSON *json)
{
	const cJSON *id = json_get(json, "id");
	struct buffer text = { 0 };

	json_print_compact(&text, json_is_blank(id) ? json : id);
	uint64_t hash = hash_string(text.data);

	buffer_free(&text);
	return hash;
}

static struct event *find_or_add(struct history_merge *merge, uint64_t hash, int64_t micros)
{
	struct event *event = map_find(&merge->events, hash, NULL, NULL);
	bool old = micros <= merge->horizon;

	if (!event) {
		event = xmalloc(sizeof(*event));
		*event = (struct event){ hash, micros, .known = old, .shown = old };
		map_add(&merge->events, hash, event);
	}
	return event;
}

/* A hidden event is judged again each time, as its template may since have been seen. */
static struct page read_page(struct history_merge *merge, const struct history_page *reply)
{
	struct page page = { .offset = (long)reply->offset };
	struct timespec time = reply->now; /* an event without one gets its neighbour's */

	for (const cJSON *json = reply->events->child; json; json = json->next) {
		bool dated = timestamp_parse(json_get_string(json, "timestamp"), &time);
		struct event *event = find_or_add(merge, hash_of(json), timestamp_to_micros(time));

		if (dated && !event->shown && !event->line &&
		    (!reply->filter || history_filter_admits(reply->filter, json))) {
			struct buffer line = { 0 };

			history_line_print(&line, json);
			event->line = buffer_take(&line);
		}
		VECTOR_PUSH(&page.events, event);
	}
	return page;
}

/* Joins the events of @page, whose first one is at @depth. */
static void join(struct fetch *fetch, const struct page *page, long depth)
{
	long count = (long)page->events.count, known_run = 0;

	for (long i = 0; i < count; i++) {
		struct event *event = page->events.items[i];

		event->depth = event->joined ? event->depth : depth + i;
		event->joined = true;
		known_run = event->known ? known_run + 1 : 0;
	}
	fetch->round.shift = MAX(fetch->round.shift, page->offset - depth);
	fetch->at_end = fetch->at_end || count < EVENTS_PER_PAGE;
	if (count && depth + count > fetch->depth) {
		fetch->depth = depth + count;
		fetch->oldest = page->events.items[count - 1]->micros;
		fetch->known_run = known_run;
	}
}

/* Joins @page if it shares an event with those that are joined, or is the first. */
static bool try_to_join(struct fetch *fetch, const struct page *page)
{
	long shared = (long)page->events.count - 1;

	while (shared >= 0 && !page->events.items[shared]->joined)
		shared--;
	if (shared < 0 && fetch->depth)
		return false;
	join(fetch, page, shared < 0 ? 0 : page->events.items[shared]->depth - shared);
	return true;
}

static void add_page(struct fetch *fetch, struct page page)
{
	size_t count = page.events.count;

	VECTOR_PUSH(&fetch->loose, page);
	/* One page that joins can be the link for any other. */
	for (size_t i = fetch->loose.count; i--;) {
		if (!try_to_join(fetch, &fetch->loose.items[i]))
			continue;
		free(fetch->loose.items[i].events.items);
		fetch->loose.items[i] = fetch->loose.items[--fetch->loose.count];
		i = fetch->loose.count;
		count = 0;
	}
	/* A recent page that does not join holds only events that came after the first page. */
	if (count && page.events.items[count - 1]->micros > fetch->oldest)
		fetch->round.shift = MAX(fetch->round.shift, page.offset + (long)count);
}

/* Pages that are asked for together are read in any order, and while events pour in that leaves
 * gaps. So after a gap the rounds narrow, and widen again only slowly. */
static unsigned next_width(struct fetch *fetch)
{
	const struct round *last = &fetch->round;
	bool left_gap = fetch->loose.count > last->loose;

	fetch->had_gap = fetch->had_gap || left_gap;
	if (left_gap && !fetch->fruitless)
		return MAX(last->width / 2, 1);
	return MIN(fetch->had_gap && !fetch->fruitless ? last->width + 1 : 4 * last->width,
		   WIDEST_ROUND);
}

/* False if further rounds are hopeless. */
static bool begin_round(struct fetch *fetch)
{
	const struct round last = fetch->round;

	fetch->fruitless = fetch->depth > last.depth ? 0 : fetch->fruitless + 1;
	fetch->round = (struct round){
		.width = next_width(fetch),
		.offset = MAX(fetch->depth + last.shift - OVERLAP, 0),
		.depth = fetch->depth,
		.loose = fetch->loose.count,
	};
	return fetch->fruitless < MOST_FRUITLESS_ROUNDS;
}

static int oldest_first(const void *a, const void *b)
{
	const struct event *left = *(struct event *const *)a, *right = *(struct event *const *)b;

	if (left->micros != right->micros)
		return left->micros < right->micros ? -1 : 1;
	return (left->depth < right->depth) - (left->depth > right->depth);
}

/* Hands out the lines of the newest @most joined events. */
static void hand_out(struct history_merge *merge, size_t most, struct buffer *out)
{
	VECTOR(struct event *) joined = { 0 };
	struct event *event;

	MAP_FOREACH (event, &merge->events)
		if (event->joined)
			VECTOR_PUSH(&joined, event);
	VECTOR_SORT(&joined, oldest_first);
	for (size_t i = 0; i < joined.count; i++) {
		bool too_old = joined.count - i > most;

		event = joined.items[i];
		if (event->line && !too_old)
			buffer_add_string(out, event->line);
		event->shown = event->shown || event->line || too_old;
		event->known = true;
	}
	merge->started = merge->started || joined.count;
	free(joined.items);
}

/* Whether the fetch has gone back far enough to have met every late event. */
static bool is_past_late_events(const struct history_merge *merge)
{
	const struct fetch *fetch = &merge->fetch;

	return fetch->at_end ||
	       (fetch->known_run && fetch->oldest <= MAX(merge->settled, merge->horizon));
}

/* Going back that far for each read would cost many requests in a busy team. So most fetches stop
 * after half a page of known events, and the search for late ones waits until it is overdue. */
static bool has_caught_up(const struct history_merge *merge)
{
	const struct fetch *fetch = &merge->fetch;

	return is_past_late_events(merge) || (fetch->known_run >= EVENTS_PER_PAGE / 2 &&
					      fetch->began - merge->settled < 2 * LATENESS_MICROS);
}

static void finish(struct history_merge *merge, bool new_file, struct buffer *out)
{
	const struct fetch *fetch = &merge->fetch;

	if (new_file || is_past_late_events(merge)) {
		merge->settled = fetch->began - LATENESS_MICROS;
		if (!fetch->at_end)
			merge->horizon = MAX(merge->horizon, fetch->oldest);
	}
	hand_out(merge, new_file ? HISTORY_FIRST_EVENTS : SIZE_MAX, out);
	end_fetch(merge);
}

int history_merge_take_page(struct history_merge *merge, const struct history_page *page,
			    struct buffer *out)
{
	struct fetch *fetch = &merge->fetch;

	if (!fetch->depth)
		fetch->began = timestamp_to_micros(page->now);
	add_page(fetch, read_page(merge, page));

	if (merge->started ? has_caught_up(merge)
			   : fetch->at_end || fetch->depth >= HISTORY_FIRST_EVENTS) {
		finish(merge, !merge->started, out);
		return 0;
	}
	if (fetch->depth > HISTORY_MOST_NEW_EVENTS) {
		finish(merge, true, out);
		return ESTALE;
	}
	/* A round's first page overlaps the joined events, so only a failure can leave it empty. */
	bool lost = !page->events->child && (long)page->offset == fetch->round.offset;

	if (!lost && (++fetch->round.received < fetch->round.width || begin_round(fetch)))
		return PENDING;
	end_fetch(merge);
	return EIO;
}

size_t history_merge_size(const struct history_merge *merge)
{
	return sizeof(*merge) + merge->events.count * 2 * sizeof(struct event);
}
