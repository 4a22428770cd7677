#include "records/log_merge.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/map.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cache/freshness.h"

/* How far back each fetch looks for late entries: whichever of the two is less. */
#define OVERLAP_MILLIS 30000
#define OVERLAP_ENTRIES 500
/* The server answers for a week from the cursor, which must reach the present. */
#define OLDEST_CURSOR_MILLIS ((int64_t)6 * 24 * 3600 * 1000)
#define MOST_PAGES 100

/* Equal entries can be real, so each is counted: a page has news if it has more of one. */
struct tally {
	uint64_t hash;
	int64_t millis;
	unsigned known, on_page, page;
};

struct line {
	struct timespec time;
	size_t arrival;
	char *text;
};

struct log_merge {
	bool going_forward; /* the first fetch is complete */
	int64_t floor;	    /* nothing older is new to us; all from here on is in .tallies */
	struct map tallies;
	unsigned page; /* counts on from fetch to fetch */

	int64_t cursor;
	bool overlaps; /* the page at .cursor has to include an entry of the last one */
	unsigned pages_left;
	VECTOR(struct line) lines; /* not yet handed out */
};

struct log_merge *log_merge_new(void)
{
	return xzalloc(sizeof(struct log_merge));
}

static void drop_lines(struct log_merge *merge)
{
	for (size_t i = 0; i < merge->lines.count; i++)
		free(merge->lines.items[i].text);
	free(merge->lines.items);
	memset(&merge->lines, 0, sizeof(merge->lines));
}

static void drop_tallies_before(struct log_merge *merge, int64_t millis)
{
	struct map old = merge->tallies;
	struct tally *tally;

	merge->tallies = (struct map){ 0 };
	MAP_FOREACH (tally, &old) {
		if (tally->millis >= millis)
			map_add(&merge->tallies, tally->hash, tally);
		else
			free(tally);
	}
	map_free(&old);
}

void log_merge_free(struct log_merge *merge)
{
	if (!merge)
		return;
	drop_lines(merge);
	drop_tallies_before(merge, INT64_MAX);
	free(merge);
}

static int64_t millis_of(struct timespec time)
{
	return timestamp_to_micros(time) / 1000;
}

void log_merge_begin(struct log_merge *merge, struct timespec now)
{
	if (!merge->going_forward) {
		drop_lines(merge);
		drop_tallies_before(merge, INT64_MAX);
		merge->floor = NO_CURSOR;
	}
	bool recent = merge->floor > millis_of(now) - OLDEST_CURSOR_MILLIS;

	merge->cursor = recent ? merge->floor : NO_CURSOR;
	merge->overlaps = false;
	merge->pages_left = MOST_PAGES;
}

void log_merge_next_page(const struct log_merge *merge, bool *forward, int64_t *cursor)
{
	*forward = merge->going_forward;
	*cursor = merge->cursor;
}

static void print_field(struct buffer *out, const cJSON *field)
{
	buffer_add_char(out, ' ');
	text_add_line(out, field->string);
	buffer_add_char(out, '=');
	if (cJSON_IsString(field) && *field->valuestring && !strpbrk(field->valuestring, " \""))
		text_add_line(out, field->valuestring);
	else
		json_print_compact(out, field);
}

/* The service's log collector adds these to every entry, with the same values each time. */
static bool is_constant(const cJSON *field)
{
	static const char *const names[] = {
		"buildID", "category", "envID", "sandboxID", "service", "teamID",
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(field->string, names[i]) == 0)
			return true;
	return false;
}

static void print_fields(struct buffer *out, const cJSON *fields, bool constant)
{
	for (const cJSON *field = cJSON_IsObject(fields) ? fields->child : NULL; field;
	     field = field->next)
		if (is_constant(field) == constant)
			print_field(out, field);
}

static char *print_entry(const cJSON *entry, struct timespec time)
{
	const cJSON *fields = json_get(entry, "fields");
	const char *level = json_get_string(entry, "level");
	struct buffer out = { 0 };

	timestamp_print(&out, time, 3);
	buffer_add_char(&out, ' ');
	for (level = level && text_consists_of(level, TEXT_ALPHANUMERIC) ? level : "info"; *level;
	     level++)
		buffer_add_char(&out, (char)toupper((unsigned char)*level));
	buffer_add_char(&out, ' ');
	json_print_line(&out, json_get(entry, "message"));
	print_fields(&out, fields, false);
	print_fields(&out, fields, true);
	buffer_add_char(&out, '\n');
	return buffer_take(&out);
}

static bool is_news(struct log_merge *merge, const struct line *line)
{
	int64_t nanoseconds = line->time.tv_nsec;
	uint64_t hash =
		hash_append(hash_string(line->text), (char *)&nanoseconds, sizeof(nanoseconds));
	struct tally *tally = map_find(&merge->tallies, hash, NULL, NULL);

	if (!tally) {
		tally = xmalloc(sizeof(*tally));
		*tally = (struct tally){ .hash = hash, .millis = millis_of(line->time) };
		map_add(&merge->tallies, hash, tally);
	}
	tally->on_page = tally->page == merge->page ? tally->on_page + 1 : 1;
	tally->page = merge->page;
	if (tally->on_page <= tally->known)
		return false;
	tally->known++;
	return true;
}

static void take_entry(struct log_merge *merge, const cJSON *entry, struct timespec time)
{
	if (!cJSON_IsObject(entry) || millis_of(time) < merge->floor)
		return;
	struct line line = { time, merge->lines.count, print_entry(entry, time) };

	if (is_news(merge, &line))
		VECTOR_PUSH(&merge->lines, line);
	else
		free(line.text);
}

/* For the first fetch, whose lines arrive newest first. */
static int compare_lines(const void *a, const void *b)
{
	const struct line *left = a, *right = b;

	if (left->time.tv_sec != right->time.tv_sec)
		return left->time.tv_sec < right->time.tv_sec ? -1 : 1;
	if (left->time.tv_nsec != right->time.tv_nsec)
		return left->time.tv_nsec < right->time.tv_nsec ? -1 : 1;
	return left->arrival > right->arrival ? -1 : 1;
}

static void hand_out(struct log_merge *merge, struct buffer *out)
{
	size_t first = 0;

	if (!merge->going_forward) {
		VECTOR_SORT(&merge->lines, compare_lines);
		first = merge->lines.count - MIN(merge->lines.count, LOG_FIRST_ENTRIES);
	}
	for (size_t i = first; i < merge->lines.count; i++)
		buffer_add_string(out, merge->lines.items[i].text);
	drop_lines(merge);
}

static int newest_first(const void *a, const void *b)
{
	int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;

	return (left < right) - (left > right);
}

static void raise_floor(struct log_merge *merge, int64_t now)
{
	VECTOR(int64_t) times = { 0 };
	const struct tally *tally;

	/* One entry from a wrong clock must not put the floor above all that is yet to come. */
	MAP_FOREACH (tally, &merge->tallies)
		VECTOR_PUSH(&times, MIN(tally->millis, now));
	if (!times.count)
		return;
	VECTOR_SORT(&times, newest_first);
	merge->floor = MAX(merge->floor, times.items[0] - OVERLAP_MILLIS);
	if (times.count > OVERLAP_ENTRIES && times.items[OVERLAP_ENTRIES] < now)
		merge->floor = MAX(merge->floor, times.items[OVERLAP_ENTRIES]);
	merge->going_forward = true;
	drop_tallies_before(merge, merge->floor);
	free(times.items);
}

/* The next page takes in the last entry's whole millisecond, unless that is all this page held. */
static void move_cursor(struct log_merge *merge, int64_t last)
{
	if (merge->cursor == NO_CURSOR)
		merge->cursor = merge->going_forward ? MAX(last, merge->floor) : last + 1;
	else if (merge->going_forward)
		merge->cursor = MAX(last, merge->cursor + 1);
	else
		merge->cursor = MIN(last + 1, merge->cursor - 1);
	merge->overlaps = merge->cursor == (merge->going_forward ? last : last + 1);
}

/* A page that ends on the wrong side of its cursor is one that the server would send again. */
static bool ignores_cursor(const struct log_merge *merge, int64_t last)
{
	return merge->cursor != NO_CURSOR &&
	       (merge->going_forward ? last < merge->cursor : last > merge->cursor);
}

int log_merge_take_page(struct log_merge *merge, const cJSON *entries, struct timespec now,
			struct buffer *out)
{
	struct timespec time = { 0 }; /* an entry without one gets its neighbour's */
	size_t count = 0;

	if (merge->overlaps && !entries->child)
		return EIO;
	merge->page++;
	for (const cJSON *entry = entries->child; entry; entry = entry->next, count++) {
		timestamp_parse(json_get_string(entry, "timestamp"), &time);
		take_entry(merge, entry, time);
	}
	int64_t last = millis_of(time);
	bool has_enough = !merge->going_forward && merge->lines.count >= LOG_FIRST_ENTRIES;
	bool complete = count < LOG_ENTRIES_PER_PAGE || has_enough || !--merge->pages_left ||
			ignores_cursor(merge, last);

	move_cursor(merge, last);
	if (complete || merge->going_forward)
		hand_out(merge, out);
	if (!complete)
		return PENDING;
	/* What lies before the beginning of the file must never be appended to it. */
	if (has_enough)
		merge->floor = last + 1;
	raise_floor(merge, millis_of(now));
	return 0;
}

size_t log_merge_size(const struct log_merge *merge)
{
	return sizeof(*merge) + merge->tallies.count * 3 * sizeof(struct tally);
}
