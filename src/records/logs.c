#include "records/logs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/reply.h"
#include "base/alloc.h"
#include "base/json.h"
#include "base/timestamp.h"
#include "records/log_line.h"

/* Unless its name says otherwise, a time in this file is in milliseconds, as the cursor is. */

#define NO_CURSOR INT64_MIN
/* Each pass looks for late entries this far behind the newest, but by at most half a page. */
#define OVERLAP 30000
/* Our idea of the service's time, and so of when a pass began, may be this far off. */
#define CLOCK_ERROR 2000
/* The service keeps a week, and answers for a week from the cursor. An entry that is younger than
 * this must still be there, and a cursor that is younger still reaches the present. */
#define RETENTION ((int64_t)(7 * 24 * 60 - 10) * 60 * 1000)

/* A log can have several entries that are exactly alike. So each is remembered on its own, and
 * matches only one entry of a page. */
struct known_entry {
	int64_t time;
	uint64_t hash;
	unsigned page; /* the number of the last page that had it */
};

/* Pages go forward from the cursor. If a whole page lies within one millisecond, the cursor cannot
 * move on, so the next page reads that millisecond backward from its end. */
enum direction {
	FORWARD,
	BACKWARD,
};

struct log {
	struct journal *journal;
	VECTOR(struct known_entry) known; /* oldest first */
	unsigned page;			  /* counts the pages that have been taken */
	int64_t pass_began;
	int64_t cursor;		  /* of the next page */
	enum direction direction; /* of the next page */
};

static int64_t millis_of(struct timespec time)
{
	return timestamp_to_micros(time) / 1000;
}

/* Leaves @time alone if @entry has none. */
static bool read_time(const cJSON *entry, struct timespec *time)
{
	return timestamp_parse(json_get_string(entry, "timestamp"), time);
}

static int page_size_of(const struct log *log)
{
	return journal_type_of(log->journal)->page_size;
}

/* Returns how many of the known entries are older than @time. */
static size_t count_before(const struct log *log, int64_t time)
{
	size_t low = 0;
	size_t high = log->known.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (log->known.items[middle].time < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void insert_known(struct log *log, size_t index, struct known_entry entry)
{
	size_t later = log->known.count - index;

	VECTOR_PUSH(&log->known, entry);
	memmove(&log->known.items[index + 1], &log->known.items[index], later * sizeof(entry));
	log->known.items[index] = entry;
	log->journal->state_memory = log->known.count * sizeof(entry);
}

/* Returns false if an earlier page has had @entry. */
static bool remember(struct log *log, struct known_entry entry)
{
	size_t i = count_before(log, entry.time);

	for (; i < log->known.count && log->known.items[i].time == entry.time; i++) {
		struct known_entry *known = &log->known.items[i];

		if (known->hash == entry.hash && known->page != entry.page) {
			known->page = entry.page;
			return false;
		}
	}
	insert_known(log, i, entry);
	return true;
}

/* Appends the line of @entry, and returns true, if it is new. */
static bool add_entry(struct log *log, const cJSON *entry, struct timespec time)
{
	struct journal *journal = log->journal;
	struct buffer *text = &journal->resource.content->held;
	size_t line = text->size;

	if (!cJSON_IsObject(entry) || timestamp_to_micros(time) < journal->begins)
		return false;
	log_line_print(text, entry, time);

	/* The line shows milliseconds only, so the nanoseconds go into the hash. */
	struct known_entry known = {
		.time = millis_of(time),
		.hash = hash_string(text->data + line) + (uint64_t)time.tv_nsec,
		.page = log->page,
	};

	if (!remember(log, known)) {
		buffer_cut(text, line);
		return false;
	}
	journal->lines++;
	journal->newest = MAX(journal->newest, timestamp_to_micros(time));
	return true;
}

/* Returns where a pass begins that only looks for new and late entries, or NO_CURSOR. */
static int64_t cursor_near_the_end(const struct log *log, int64_t now)
{
	/* An entry from a wrong clock must not put the cursor past those that are yet to come. */
	size_t count = count_before(log, now);
	size_t half_page = (size_t)page_size_of(log) / 2;

	if (count == 0)
		return NO_CURSOR;

	int64_t newest = log->known.items[count - 1].time;

	if (count <= half_page)
		return newest - OVERLAP;

	int64_t half_page_back = log->known.items[count - 1 - half_page].time + 1;

	return MAX(newest - OVERLAP, MIN(half_page_back, newest));
}

static void begin_pass(struct journal *journal, int64_t now_micros)
{
	struct log *log = journal->state;
	int64_t now = now_micros / 1000;

	log->journal = journal;
	log->pass_began = now;
	log->cursor = journal->begins / 1000;
	if (!journal->reads_all)
		log->cursor = MAX(log->cursor, cursor_near_the_end(log, now));
	if (log->cursor < now - RETENTION)
		log->cursor = NO_CURSOR;
}

static size_t plan_round(const struct journal *journal, char *queries[JOURNAL_WIDEST_ROUND])
{
	const struct log *log = journal->state;
	int limit = page_size_of(log);

	if (log->direction == BACKWARD)
		queries[0] = xformat("limit=%d&direction=backward&cursor=%" PRId64, limit,
				     log->cursor + 1);
	else if (log->cursor == NO_CURSOR)
		queries[0] = xformat("limit=%d&direction=forward", limit);
	else
		queries[0] =
			xformat("limit=%d&direction=forward&cursor=%" PRId64, limit, log->cursor);
	return 1;
}

/* A log can grow faster than its pages come. So a pass also ends at entries that were written after
 * it began. Entries from the future have a wrong clock, and say nothing of that. */
static bool has_caught_up(const struct log *log, int64_t now)
{
	return log->cursor > log->pass_began + CLOCK_ERROR && log->cursor <= now;
}

/* The times of a page's first and last entries, of those that have one; else 0. */
struct extent {
	int64_t first, last;
};

static struct extent extent_of(const cJSON *entries)
{
	struct timespec first = { 0 };
	struct timespec last = { 0 };

	for (const cJSON *entry = entries->child; entry; entry = entry->next) {
		read_time(entry, &last);
		if (first.tv_sec == 0)
			first = last;
	}
	return (struct extent){ .first = millis_of(first), .last = millis_of(last) };
}

static int take_forward(struct log *log, const cJSON *entries, int64_t now, struct fault *fault)
{
	struct extent extent = extent_of(entries);
	bool is_full = cJSON_GetArraySize(entries) >= page_size_of(log);
	bool ignores_direction = extent.first > extent.last;
	bool ignores_cursor = is_full && extent.first < log->cursor;
	struct timespec time = { 0 };

	if (ignores_direction || ignores_cursor) {
		fault_set(fault, EIO,
			  "the API ignores the cursor or the direction of a log, so only a part of "
			  "it can be read; the server may need an upgrade");
		return EIO;
	}
	/* An entry without a time gets that of the one before it. */
	for (const cJSON *entry = entries->child; entry; entry = entry->next) {
		read_time(entry, &time);
		add_entry(log, entry, time);
	}
	log->cursor = extent.last;
	if (!is_full)
		return 0;
	if (extent.first == extent.last) {
		log->direction = BACKWARD;
		return PENDING;
	}
	return has_caught_up(log, now) ? 0 : PENDING;
}

static void add_gap_line(struct log *log, struct timespec time)
{
	cJSON *gap = cJSON_CreateObject();

	cJSON_AddStringToObject(gap, "level", "error");
	cJSON_AddStringToObject(
		gap, "message",
		"e2bfs: gap: this millisecond has more entries than the API can give");
	add_entry(log, gap, time);
	cJSON_Delete(gap);
}

/* A millisecond can only be read from its two ends. If the two pages do not meet, the service has
 * no way to give the entries between them, and a line in their place says so. */
static int take_backward(struct log *log, const cJSON *entries)
{
	struct timespec millisecond = timestamp_from_micros(log->cursor * 1000);
	bool pages_meet = false;

	/* This page has the newest first. */
	for (int i = cJSON_GetArraySize(entries) - 1; i >= 0; i--) {
		const cJSON *entry = cJSON_GetArrayItem(entries, i);
		struct timespec time = millisecond;
		bool is_new = false;

		read_time(entry, &time);
		if (millis_of(time) > log->cursor)
			continue;
		if (millis_of(time) == log->cursor)
			is_new = add_entry(log, entry, time);
		if (!is_new)
			pages_meet = true;
	}
	if (!pages_meet)
		add_gap_line(log, millisecond);
	log->cursor++;
	log->direction = FORWARD;
	return PENDING;
}

/* Whether the page at the cursor should have an entry that we know. */
static bool expects_entries(const struct log *log, int64_t now)
{
	int64_t newest = log->journal->newest / 1000;

	return newest >= log->cursor && newest >= now - RETENTION;
}

static int take_round(struct journal *journal, cJSON *const bodies[], int64_t now_micros,
		      struct fault *fault)
{
	struct log *log = journal->state;
	const cJSON *entries = json_get(bodies[0], "logs");
	int64_t now = now_micros / 1000;

	if (!entries->child && expects_entries(log, now)) {
		fault_set(fault, EIO,
			  "the API sent an empty page where a log has entries, as it does when its "
			  "log store fails; try again");
		return EIO;
	}
	log->page++;
	if (log->direction == BACKWARD)
		return take_backward(log, entries);
	return take_forward(log, entries, now, fault);
}

static void release(void *state)
{
	struct log *log = state;

	free(log->known.items);
}

const struct journal_format log_format = {
	.state_size = sizeof(struct log),
	.header = "",
	.begin_pass = begin_pass,
	.plan_round = plan_round,
	.take_round = take_round,
	.release = release,
};

static const struct route route = {
	.name = "logs",
	.redact = redact_nothing,
	.is_right = cJSON_IsArray,
	.expected = "a list of log entries",
	.member = "logs",
	.subject = "sandbox",
	.costly = true,
};

const struct journal_type sandbox_log = {
	.resource = JOURNAL_RESOURCE(&route),
	.format = &log_format,
	.prefix = "/v2/sandboxes/",
	.suffix = "/logs",
	.page_size = 1000,
};
